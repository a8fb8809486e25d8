"""Converting a sheet's cells, or a DataFrame, to a table."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stoker.read.cells import as_text, cast, is_identifier, labels, parse_cells, read_numbers, select
from stoker.read.data_rows import DataRows
from stoker.read.findings import Finding, listed, row_list
from stoker.read.grid import Grid, cell_name
from stoker.read.headers import Parts, header_parts, unique_headers
from stoker.read.layout import Layout
from stoker.read.limits import check_shape
from stoker.read.table import ID_HEADER, RawCells, Table
from stoker.runtime import StokerError
from stoker.runtime.cells import FIGURES, GAP, NUMBER, TEXT, ParsedColumn, usual_mark, with_durations
from stoker.runtime.texts import tidy_name


class NoRowsError(StokerError):
    """A header with nothing under it."""


def table_of_grid(grid: Grid, find_layout: Callable[[Grid], Layout]) -> Table:
    """The data in `grid`, under the header that `find_layout` finds. Raises `StokerError` if it has none."""
    uncalculated = _report_uncalculated(grid)
    if all(column.null_count == len(column) for column in grid.columns):
        raise StokerError(f"{grid.source} is empty. Check that the export or the copy finished.")
    layout = find_layout(grid)
    parts = header_parts(grid, layout)
    rows = np.arange(layout.start, grid.height) + 1
    if not len(rows):
        raise _no_rows(grid, parts)
    native = [None] * len(parts) if grid.native is None else list(grid.native[:, layout.start :])
    columns = [parse_cells(cells[layout.start :], mask) for cells, mask in zip(grid.columns, native, strict=True)]
    data = DataRows(columns, rows, [grid.row(position) for position in layout.names + layout.units])
    if not data.keep.any():
        raise _no_rows(grid, parts)
    findings = [*grid.findings, *uncalculated, *_report_titles(grid, layout), *data.findings]
    if grid.lengths is not None and layout.names:
        parts = _check_lengths(grid, layout, data, parts, findings)
    if not data.keep.all():
        columns, rows = [select(column, data.keep) for column in columns], rows[data.keep]

    used = [j for j, column in enumerate(columns) if parts[j] or (column.kinds > GAP).any()]
    headers, headings = unique_headers([parts[j] for j in used], used)
    mark = usual_mark(columns, grid.separator)
    empty = Table(pd.DataFrame(), rows, grid.source, findings, headings=headings, mark=mark)
    converted, table = _convert(empty, {header: columns[j] for header, j in zip(headers, used, strict=True)})
    # Copying joins the numbers in one block, which makes a wide frame fast to slice.
    return replace(table, frame=pd.DataFrame(dict(converted.values()), copy=len(converted) > 50))


def table_of_frame(given: pd.DataFrame, source: str = "DataFrame") -> Table:
    """The frame `given` as a table named `source`. Every row is kept, so that predictions line up with the caller's."""
    check_shape(source, *given.shape)
    levels = [label if isinstance(label, tuple) else (label,) for label in given.columns.tolist()]
    parts = [tuple(filter(None, (tidy_name(str(name)) for name in names))) for names in levels]
    headers, headings = unique_headers(parts, range(len(parts)))
    frame = given.set_axis(headers, axis=1)
    rows = np.arange(len(frame)) + 1
    others = {header: frame[header] for header, dtype in zip(headers, frame.dtypes, strict=True) if dtype != np.float64}
    parsed, numeric = {}, {}
    for header, column in others.items():
        if column.dtype.kind in "iuf":
            numeric[header] = (header, column.to_numpy(float, na_value=np.nan))
        elif column.dtype.kind != "M":
            native = np.array([isinstance(cell, Real) for cell in column]) if column.dtype == object else None
            parsed[header] = parse_cells(as_text(column), native)
    converted, table = _convert(Table(frame, rows, source, headings=headings, mark=usual_mark(parsed.values())), parsed)
    raw, names = {}, {}
    for header, (name, values) in (numeric | converted).items():
        frame[header], raw[name], names[header] = values, RawCells(rows, others[header]), name
    frame.columns = pd.Index([names.get(header, header) for header in headers])
    return replace(table, frame=frame, raw=raw)


def _convert(table: Table, columns: dict[str, ParsedColumn]) -> tuple[dict[str, tuple[str, Any]], Table]:
    """Each column's final header and values, and `table` with the findings and unreadable cells."""
    converted = {}
    findings, headings, unreadable, raw = list(table.findings), dict(table.headings), {}, {}
    for header, column in columns.items():
        try:
            column, name = (column, header) if ID_HEADER.fullmatch(header) else with_durations(column, header)
        except StokerError as error:
            raise StokerError(f"{table.source}, {error}") from error
        if column is not columns[header]:
            name += " #2" * (name != header and name in columns)
            findings.append(Finding(f"The durations under {header!r} were read as numbers, as {name!r}."))
            if name != header:
                headings.pop(header, None)
        if (
            column.is_numeric
            and not is_identifier(column)
            and (column.units is None or not ID_HEADER.fullmatch(header))
        ):
            values, unit, texts, more = read_numbers(column, header, table.rows, table.source, table.mark)
            findings += more
            if unit:
                name = f"{header} ({unit})" + (" #2" if f"{header} ({unit})" in columns else "")
                findings.append(Finding(f"Every cell of {header!r} has the unit {unit}, so it was read as {name!r}."))
                if names := headings.pop(header, None):
                    headings[name] = (*names[:-1], f"{names[-1]} ({unit})")
            if texts:
                unreadable[name] = texts
        else:
            values = _dates_or_labels(column)
        converted[header], raw[name] = (name, values), RawCells(table.rows, column.cells)
    return converted, replace(table, findings=findings, headings=headings, unreadable=unreadable, raw=raw)


def _dates_or_labels(column: ParsedColumn) -> Any:
    """Only a workbook's own dates are converted here. Dates typed as text wait for `Table.times`."""
    cells = labels(column.cells)
    stored = column.native is not None and (column.native & (column.kinds == FIGURES))[column.kinds > GAP].all()
    dates = cast(cells, pa.timestamp("us")) if stored else None
    return pd.array(cells, dtype="str") if dates is None else dates


def _report_uncalculated(grid: Grid) -> list[Finding]:
    """A few formulas with no result are gaps. A column of them is refused, since a model would silently lack it."""
    if not grid.uncalculated:
        return []
    cells = listed(map(cell_name, grid.uncalculated))
    message = (
        f"{grid.source} has formulas that were saved without their results: {cells}. "
        "Open it in Excel or LibreOffice, recalculate it, and save it."
    )
    filled = [len(column) - column.null_count for column in grid.columns]
    counts = Counter(column for _, column in grid.uncalculated)
    if any(count >= sum(filled[column : column + 1]) for column, count in counts.items()):
        raise StokerError(message)
    return [Finding(f"{message} They were read as gaps.", sorted({row + 1 for row, _ in grid.uncalculated}), True)]


def _no_rows(grid: Grid, parts: Sequence[Parts]) -> StokerError:
    error = NoRowsError if sum(map(bool, parts)) > 2 else StokerError
    return error(f"{grid.source} has a header and no rows of data. Fill in a row for each run or sample.")


def _report_titles(grid: Grid, layout: Layout) -> list[Finding]:
    top = min(layout.names, default=layout.start)
    if not top:
        return []
    filled = np.array([column[:top].is_valid().to_numpy(zero_copy_only=False) for column in grid.columns]).any(axis=0)
    rows = (np.flatnonzero(filled) + 1).tolist()
    return [Finding(f"The table starts in row {top + 1}; the rows above it were left out.", rows)] if rows else []


def _check_lengths(
    grid: Grid, layout: Layout, data: DataRows, parts: list[Parts], findings: list[Finding]
) -> list[Parts]:
    """A line with more or fewer cells than the header may have its values under the wrong names."""
    assert grid.lengths is not None
    width, lengths = grid.lengths[layout.names].max(), grid.lengths[layout.start :]
    beyond = data.keep & data.kinds[width:].any(axis=0)
    if beyond[data.keep].all() and (lengths[data.keep] == width + 1).all() and parts[0]:
        first = data.columns[0].cells.filter(data.keep)
        if (grid.quoted or grid.separator != ",") and len(first.unique()) == len(first):
            findings.append(
                Finding("The header is one cell short, as R writes it, so the first column was read as row names.")
            )
            return [(), *parts[:-1]]
    if beyond.any():
        # A remark at the end of a line has moved nothing.
        moved = np.isin(data.kinds[width:], (NUMBER, FIGURES)).any(axis=0) | (
            data.kinds[:width][data.numeric[:width]] == TEXT
        ).any(axis=0)
        for position in np.flatnonzero(beyond & moved)[:1]:
            raise StokerError(
                f"{grid.source}, row {data.rows[position]}: the line has {lengths[position]} cells and the header has "
                f"{width}, so its values cannot be matched to columns. Put quotation marks around a cell that contains "
                f"{grid.separator!r}, such as a number with a decimal comma, or add the missing header."
            )
    named = max((j + 1 for j, names in enumerate(parts) if names), default=0)
    if (short := data.keep & (lengths < named) & (lengths > 1)).any():
        message = f"Lines with fewer cells than the header were read from the left: {row_list(data.rows[short])}."
        findings.append(Finding(message, data.rows[short].tolist(), serious=True))
    return parts
