"""Spectra that do not come as one row a scan, and the wide table that they become.

A file may have a column for each scan, with the wavelengths down its first column. A file of one scan gives its name to
the sample. Where samples are numbered like wavelengths, head the first column `sample` or `wavelength`; otherwise the
direction in which the values run smoothly is the spectrum's.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from stoker.read.channels import SIGNALS, against_references, channel_named, signal_named
from stoker.read.conversion import table_of_frame
from stoker.read.findings import Finding, listed, quoted
from stoker.read.grid import Grid
from stoker.read.headers import BLANK_HEADER
from stoker.read.layout import Layout, spectra_layout
from stoker.read.sheet_option import choose
from stoker.read.table import ID_HEADER, Table
from stoker.runtime import StokerError
from stoker.runtime.axes import is_numbered, parse_axis, stated_unit, title_unit
from stoker.runtime.parts import Array

_FEWEST_BANDS = 8
_AXIS_HEADER = re.compile(
    r"wave|lambda|λ|(?<![a-z])(?:nm|[µμu]m|cm|wv?l|wn|microns?)(?![a-z])|wellen|longueur|波长|波長", re.I
)


@dataclass(frozen=True)
class Scans:
    """One file's spectra."""

    axis: Array
    """Ascending, in nm."""
    x: Array
    samples: Sequence[str] = ()
    """Empty when the file does not name its spectra."""
    signal: str = ""
    others: Mapping[str, Any] = field(default_factory=dict)
    """More columns, such as laboratory values."""
    findings: Sequence[Finding] = ()

    @classmethod
    def on(cls, bands: Array, unit: str, x: Array, source: str, **more: Any) -> "Scans":
        """Spectra `x` on an instrument's `bands`, in any order and `unit`. Raises `StokerError` if they do not fit."""
        found = _axis_of(tuple(bands.tolist()), unit)
        if found is None or x.shape[1] != len(bands):
            raise StokerError(
                f"{source} has no axis of wavelengths that fits its spectra. Export them as CSV, in nm or cm-1."
            )
        if lost := [_band_text(band) for band in np.delete(bands, found[0]).tolist()]:
            message = f"Bands outside 150 to 100,000 nm were left out: {listed(lost)} {unit}".strip() + "."
            more["findings"] = [*more.get("findings", ()), Finding(message, serious=True)]
        return cls(found[1], x[:, found[0]].astype(float), **more)

    def table(self, source: str) -> Table:
        """The table named `source`, with a column of samples, the other columns and a column for each band."""
        samples, findings = self.samples, list(self.findings)
        if not len(samples) and len(self.x) == 1:
            samples = [PurePath(source).stem]
        elif not len(samples):
            samples = [str(number + 1) for number in range(len(self.x))]
            findings.append(Finding(f"{source} does not name its spectra, so they are samples 1 to {len(samples)}."))
        unit = "" if is_numbered(self.axis) else " nm"
        bands = pd.DataFrame(self.x, columns=[f"{self.signal} {band:.10g}{unit}".strip() for band in self.axis])
        rest = table_of_frame(pd.DataFrame({"sample": samples, **self.others}), source)
        return replace(rest, frame=pd.concat([rest.frame, bands], axis=1), findings=[*findings, *rest.findings])


@lru_cache(maxsize=4)  # The files of a folder share one axis.
def _axis_of(bands: tuple[float | str, ...], unit: str) -> tuple[Array, Array] | None:
    """`parse_axis` of numbers or texts, which are in `unit` unless they state their own."""
    return parse_axis(
        _band_text(band) + f" {unit}" * (not isinstance(band, str) or not stated_unit(band)) for band in bands
    )


def _band_text(band: float | str) -> str:
    """`band` in digits that have one reading: `1.234` could be 1,234."""
    if isinstance(band, str):
        return band.strip()
    text = f"{band:.10g}"
    return f"{text}0" if text[-4:-3] == "." else text


def roughness(x: Array) -> tuple[float, float]:
    """How uneven `x` is down its columns and along its rows. Neighbouring bands are far more alike than samples."""
    if min(x.shape) < 3:
        return 0.0, 0.0
    down, along = (float(np.nanmedian(np.abs(np.diff(x.astype(float), 2, axis=axis)))) for axis in (0, 1))
    return down, along


def layout_with_title(grid: Grid) -> Layout:
    """`spectra_layout` of `grid`, with a title such as `Wavelength (nm)` over a row of wavelengths as its heading."""
    layout = spectra_layout(grid)
    if len(layout.names) != 1 or not layout.names[0]:
        return layout
    above, own = ([column[layout.names[0] - up].as_py() or "" for column in grid.columns] for up in (1, 0))
    titled = [text for text in above if text.strip()]
    if len(set(titled)) == 1 and title_unit(titled[0]) and own[-1][:1].isdigit():
        return replace(layout, names=[layout.names[0] - 1, *layout.names])
    return layout


def with_heading_unit(table: Table) -> Table:
    """`table` with the unit that a heading over its bands states, as `Wavelength (nm)`, in their own headers."""
    units = {header: title_unit(names[-2]) for header, names in table.headings.items() if len(names) > 1}
    if not any(units.values()) or (found := bands_of(table)) is None:
        return table
    bands = table.frame.columns[np.sort(found[0])]
    unit = units.get(bands[0])
    names = {header: f"{header} {unit}" for header in bands if unit and not stated_unit(header)}
    return replace(
        table,
        frame=table.frame.rename(columns=names),
        headings={header: above for header, above in table.headings.items() if header not in names},
        unreadable={names.get(header, header): cells for header, cells in table.unreadable.items()},
        raw={names.get(header, header): cells for header, cells in table.raw.items()},
    )


def bands_of(table: Table) -> tuple[Array, Array] | None:
    """`parse_axis` of `table`'s headers. Raises `StokerError`, naming the file, if a band is there twice."""
    try:
        return parse_axis(table.headings.get(header, [header])[-1] for header in table.frame.columns.tolist())
    except StokerError as error:
        raise StokerError(f"{table.source}: {error}") from error


def transposed(table: Table, block: str | None = None) -> Scans | None:
    """The spectra of a `table` that has one row a band, or else None. `block` chooses among one scan's signals."""
    if len(table.rows) < _FEWEST_BANDS:
        return None
    headers = table.frame.columns.tolist()
    named = [
        header for header in [*headers[:2], headers[-1]] if _AXIS_HEADER.search(header) and not parse_axis([header])
    ]
    for header in named or [headers[0], *filter(BLANK_HEADER.fullmatch, headers[-1:])]:
        if (found := _axis_in_column(table, header)) and _holds_wavelengths(table, header):
            break
    else:
        return None
    positions, axis = found
    values = {name: column.to_numpy() for name, column in table.frame.items()}
    columns = [
        other
        for other in headers[headers.index(header) + 1 :] or headers
        if values[other].dtype == float and other != header and (values[other] != values[header])[positions].any()
    ]
    findings = list(table.findings)
    if empty := [column for column in columns if np.isnan(values[column]).all()]:
        findings.append(Finding(f"Columns with no numbers were left out: {', '.join(map(repr, empty))}."))
        columns = [column for column in columns if column not in empty]
    if not columns:
        return None
    names = {column: table.headings.get(column, [column]) for column in columns}
    own = {column: names[column][-1] for column in columns}
    signals = {column: signal_named(own[column]) for column in columns}
    channels = [column for column in columns if channel_named(own[column])]
    scans = [column for column in columns if column not in channels] or columns
    signal, samples = "", [own[column] for column in columns]
    if len(columns) == 1 and BLANK_HEADER.fullmatch(columns[0]):
        samples = []
    elif len(set(samples)) == 1 and len(columns) > 1 and signals[columns[0]] is not None:
        signal, samples = signals[columns[0]] or "", [names[column][0] for column in columns if len(names[column]) > 1]
    elif sum(signals[column] is not None for column in scans) + bool(channels) / 2 > len(scans) / 2 or (
        channels and (block is not None or scans == channels)
    ):
        ranked = sorted(columns, key=lambda column: ([*SIGNALS, None].index(signals[column]), column in channels))
        chosen = choose(ranked, block, table.source, "signal", findings)
        signal, samples = signals[chosen] or "", []
        columns = [chosen] if signal or block is not None or chosen in channels else [chosen, *channels]
    x = np.array([values[column][positions] for column in columns])
    kept, x, _ = against_references([own[column] for column in columns], x, findings)
    if len(kept) < len(columns):
        columns = [column for column in columns if column not in channels]
        samples = kept if samples and len(kept) > 1 else []
    labels = table.text(header).tolist() if len(positions) < len(table.rows) else []
    spare = np.delete(np.arange(len(labels)), positions).tolist() if labels else []
    named_rows = [row for row in spare[:50] if labels[row] and not labels[row][0].isdigit()]
    texts = [table.text(column)[named_rows] for column in columns] if named_rows else []
    others = {labels[row]: [cells[k] for cells in texts] for k, row in enumerate(named_rows)}
    if len(columns) > 1:
        findings.append(Finding(f"Each column of {table.source} is a scan. Rows are counted as scans, from 1."))
    if lost := [labels[row] for row in spare if labels[row][:1].isdigit()]:
        findings.append(Finding(f"Rows that name no usable wavelength were left out: {quoted(lost)}.", serious=True))
    return Scans(axis, x, samples if len(samples) == len(columns) else [], signal, others, findings)


def _axis_in_column(table: Table, header: str) -> tuple[Array, Array] | None:
    column = table.frame[header]
    unit = stated_unit(header) or ("cm-1" if re.search("cm|wavenumber|wellenzahl", header, re.IGNORECASE) else "")
    if column.dtype == float:
        numbers = column.to_numpy()
        steps = np.sign(np.diff(numbers[~np.isnan(numbers)]))
        if abs(steps.sum()) < len(steps) and not _AXIS_HEADER.search(header):
            return None
    bands = (column if column.dtype == float else table.text(header)).tolist()
    try:
        found = _axis_of(tuple(bands), unit)
    except StokerError as error:
        if _AXIS_HEADER.search(header):
            raise StokerError(f"{table.source}: {str(error).replace('columns', 'rows')}") from error
        return None
    return (
        found if found and not is_numbered(found[1]) and len(found[1]) >= max(_FEWEST_BANDS, len(bands) / 2) else None
    )


def _holds_wavelengths(table: Table, header: str) -> bool:
    """Whether the column holds wavelengths, rather than sample numbers that look like them."""
    if _AXIS_HEADER.search(header):
        return True
    if ID_HEADER.search(header):
        return False
    try:
        across = bands_of(table)
    except StokerError:
        return True
    if across is None or len(across[0]) < 3:
        return True
    down, along = roughness(table.frame.iloc[:, across[0]].select_dtypes(float).to_numpy())
    if not is_numbered(across[1]) and along / 2 <= down <= along * 2:
        raise StokerError(
            f"In {table.source}, both the header and the first column could hold the wavelengths. "
            "Head the first column 'sample' or 'wavelength'."
        )
    return bool(down < along * 2)
