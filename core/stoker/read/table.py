"""A table as it was read, before any column is given a meaning."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stoker.read.cells import as_text, labels, parse_cells, read_numbers
from stoker.read.dates import are_dates, read_times, spelt_as_dates, without_zones
from stoker.read.findings import Finding
from stoker.runtime.parts import Array

ID_HEADER = re.compile(
    r"(?<![a-z])(?:samples?|specimen|id|name|code|label|no|nr|number|batch|lot|run|probe)(?![a-z])|(?:sample|lab)(?:id|no|name)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RawCells:
    """A column's cells before conversion, with their row numbers. `Table.take` does not shorten them."""

    rows: Array
    cells: pa.Array | pd.Series


@dataclass(frozen=True)
class Table:
    """Data rows only: titles, empty rows, summary rows and legends are gone, and `findings` says so."""

    frame: pd.DataFrame
    """Headers are unique text. A column is float64, text or datetime64, with NaN or NaT for a gap.

    A column is float64 when most of its cells are numbers, however they were spelt; an empty one is too.
    A blank header becomes `Column B`, a units row is appended as `T (K)`, and a repeated name takes the heading
    above it, as `Biochar / C`, or else a count, as `C #2`. The index is a DataFrame's own, or counts from 0.
    """
    rows: Array
    """Each row's number as a spreadsheet shows it; from 1 for a DataFrame, a folder or transposed spectra."""
    source: str
    """The file's name without its folder, or "DataFrame"."""
    findings: Sequence[Finding] = ()
    """What the reader left out or converted. The cells in `unreadable` are not among them."""
    unreadable: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """By header and row number, the cells of float64 columns that are no number, such as `<0.1`; NaN in `frame`."""
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a header under merged headings, or a repeated one: the headings from the top, then its own name and unit."""
    duplicates: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    """By header and sample, the laboratory's repeated values, whose mean is in `frame`."""
    sample: str | None = None
    """The header by which laboratory values were joined to spectra."""
    raw: Mapping[str, RawCells] = field(default_factory=dict, repr=False)
    """The cells behind the columns that were converted."""
    mark: str = ""
    """The decimal mark that most of the file's numbers have, if any."""

    def text(self, header: str) -> Array:
        """The cells under `header` as they were typed, `007` included, without outer spaces; empty for a gap."""
        return self._labels(header).fill_null("").to_numpy(zero_copy_only=False)

    def original(self, header: str) -> pd.Series:
        """The column `header` for an output file: numbers where that loses nothing, and otherwise text as typed."""
        column, given = self.frame[header], self._given(header)
        if isinstance(given, pd.Series):
            return given.set_axis(column.index).rename(header)
        if column.dtype != float:
            return column if header not in self.raw or column.dtype.kind == "M" else self._as_typed(header)
        cells = self._labels(header)
        plain = (
            r"^-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?$"
            if ID_HEADER.search(header)
            else r"^-?(?:0|[1-9]\d*)(?:[.,]\d+)?(?:[eE][-+]\d+)?$"
        )
        if pc.all(pc.match_substring_regex(cells, plain)).as_py() is False or self.unreadable.get(header):
            return self._as_typed(header)
        whole = column.notna().all() and (column % 1 == 0).all() and column.abs().max() < 2**53
        return column.astype("int64") if whole else column

    def as_numbers(self, header: str) -> "Table":
        """A copy in which the column `header` is float64, and its other cells are in `unreadable`.

        Raises:
            StokerError: A text such as `1,234` has two readings, and the other cells do not decide.
        """
        if self.frame[header].dtype == float:
            return self
        cells = self._labels(header)
        values, _, texts, findings = read_numbers(parse_cells(cells), header, self.rows, self.source, self.mark, False)
        unreadable = {**self.unreadable, header: texts} if texts else self.unreadable
        return replace(self._with(header, values, cells), findings=[*self.findings, *findings], unreadable=unreadable)

    def holds_dates(self, header: str) -> bool:
        """Whether most cells under `header` are dates, stored as such or typed as text."""
        kind = self.frame[header].dtype.kind
        return kind == "M" or (kind != "f" and are_dates(self.text(header)))

    def times(self, header: str, *, local: bool = False) -> Array:
        """The dates under `header` as datetime64[us], with NaT for a gap, and in UTC where a zone is given.

        With `local` they are as written, whatever their zone.

        Raises:
            StokerError: A cell is not a date, or the order of day and month cannot be decided.
        """
        if self.frame[header].dtype.kind == "M":
            return pd.to_datetime(self.frame[header], utc=not local).dt.tz_localize(None).to_numpy("datetime64[us]")
        typed = self.text(header)
        texts = typed if are_dates(typed) or (spelt := spelt_as_dates(typed)) is None else spelt
        return read_times(without_zones(texts) if local else texts, self.rows, self.source, header, typed)

    def filled_down(self, header: str) -> "Table":
        """A copy in which each gap under `header` takes the cell above, as for a study that is named only once."""
        cells = self._labels(header)
        above = np.maximum.accumulate(np.arange(len(cells)) * cells.is_valid().to_numpy(zero_copy_only=False))
        return self._with(header, self.frame[header].array.take(above), cells.take(above))

    def take(self, keep: Array) -> "Table":
        """A copy with the rows in `keep`, which is a mask or an array of positions."""
        positions = np.arange(len(self.rows))[keep]
        rows = self.rows[positions]
        kept = set(rows.tolist()) if self.unreadable else ()
        unreadable = {
            header: left
            for header, cells in self.unreadable.items()
            if (left := {row: text for row, text in cells.items() if row in kept})
        }
        return replace(self, frame=self.frame.iloc[positions], rows=rows, unreadable=unreadable)

    def _given(self, header: str) -> pa.Array | pd.Series:
        if (raw := self.raw.get(header)) is None:
            return self.frame[header]
        return raw.cells if raw.rows is self.rows else raw.cells.take(np.searchsorted(raw.rows, self.rows))

    def _labels(self, header: str) -> pa.Array:
        given = self._given(header)
        return labels(as_text(given) if isinstance(given, pd.Series) else given)

    def _as_typed(self, header: str) -> pd.Series:
        given = self._given(header)
        return pd.Series(pd.array(pc.utf8_trim_whitespace(given), dtype="str"), self.frame.index, name=header)

    def _with(self, header: str, values: object, cells: pa.Array) -> "Table":
        order = np.argsort(self.rows)
        frame = self.frame.copy(deep=False)
        frame[header] = values
        return replace(self, frame=frame, raw={**self.raw, header: RawCells(self.rows[order], cells.take(order))})
