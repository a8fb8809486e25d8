"""JCAMP-DX 4.24 and 5: single, linked and joined blocks, and the pages of NTUPLES."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from stoker.read.channels import against_references, channel_named, signal_named
from stoker.read.findings import Finding, quoted
from stoker.read.jcamp_numbers import read_series, read_tuples
from stoker.read.limits import check_limit
from stoker.read.scans import Scans
from stoker.read.sheet_option import choose
from stoker.runtime.axes import stated_unit
from stoker.runtime.parts import Array

_Labels = dict[str, str]
_TABLES = ("XYDATA", "XYPOINTS", "DATATABLE", "PEAKTABLE")
_NO_UNIT = re.compile(r"|arbitrary.*|wavelengths?|pixels?|points?|channels?(?: number)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


@dataclass(frozen=True)
class _Spectrum:
    title: str
    axis: Array
    y: Array
    unit: str
    y_units: str

    @cached_property
    def kind(self) -> tuple[bytes, str, str]:
        """What spectra must share to stand in one table."""
        return self.axis.tobytes(), self.unit, signal_named(self.y_units) or self.y_units.lower()


def read_jcamp(path: Path, block: str | None) -> Scans:
    """The spectra in the file at `path`, or only the `block` of that title. Raises `ValueError` if it is damaged."""
    raw = path.read_bytes().partition(b"\x1a")[0]  # DOS ends a text with this byte.
    tables = list(_tables(raw.decode("utf-8-sig", errors="replace")))
    tables = [table for table in tables if table[0] != "PEAKTABLE"] or tables
    if not tables:
        raise ValueError("it holds no spectrum")
    check_limit(path.name, sum(_number(labels, "NPOINTS", 0) for _, labels in tables), "cells")
    spectra = [_spectrum(form, labels) for form, labels in tables]
    findings: list[Finding] = []
    if block is not None:
        counts = Counter(spectrum.title for spectrum in spectra)
        titles = [s.title if counts[s.title] == 1 else f"{s.title} #{n}" for n, s in enumerate(spectra, 1)]
        spectra = [spectra[titles.index(choose(titles, block, path.name, "block", findings))]]
    lead = next((spectrum for spectrum in spectra if channel_named(spectrum.title) is None), spectra[0])
    unlike = [s.title for s in spectra if s.kind[:2] != lead.kind[:2] or not (s.kind == lead.kind or _is_channel(s))]
    if unlike:
        message = f"Blocks with another axis or signal were left out: {quoted(unlike)}. --sheet chooses one."
        findings.append(Finding(message, serious=True))
    spectra = [s for s in spectra if s.kind == lead.kind or (s.kind[:2] == lead.kind[:2] and _is_channel(s))]
    titles, x, ratios = against_references([s.title for s in spectra], np.array([s.y for s in spectra]), findings)
    signal = signal_named(lead.y_units) or ""
    if ratios and signal == "absorbance":
        x = -np.log10(np.where(x > 0, x, np.nan))
    elif ratios and "%" in lead.y_units:
        x = x * 100
    samples = titles if len(titles) > 1 else []
    return Scans.on(lead.axis, lead.unit, x, path.name, samples=samples, signal=signal, findings=findings)


def _is_channel(spectrum: _Spectrum) -> bool:
    return channel_named(spectrum.title) is not None


def _tables(text: str) -> Iterator[tuple[str, _Labels]]:
    """Each data table's label, with the labels that stand above it in its block."""
    records = re.split(r"^[ \t]*##", re.sub(r"\$\$.*", "", re.sub(r"\r\n?", "\n", text)), flags=re.MULTILINE)[1:]
    labels: _Labels = {}
    pending: list[tuple[str, _Labels]] = []
    promised = blocks = 0
    for record in records:
        name, _, value = record.partition("=")
        name = re.sub(r"[\s/_-]", "", name).upper()
        if name in ("TITLE", "END"):
            # A few writers put a scale factor under its table.
            yield from ((form, labels | own) for form, own in pending)
            labels, pending, blocks = {}, [], blocks + (name == "TITLE")
        labels[name] = value.strip()
        if name == "BLOCKS":
            promised = int(_number(labels, name, 0))
        if name in _TABLES:
            pending.append((name, dict(labels)))
    if pending and not (text.endswith(("\n", "\r")) and "NPOINTS" in labels):
        raise ValueError("it is cut short, with no ##END")
    if blocks < promised:
        raise ValueError(f"it has fewer blocks than its BLOCKS, {promised}")
    yield from pending


def _spectrum(table: str, labels: _Labels) -> _Spectrum:
    form, _, body = labels[table].partition("\n")
    form, lines = "".join(form.upper().split()), [line.strip() for line in body.split("\n") if line.strip()]
    symbols = "".join(dict.fromkeys(re.findall(r"[A-Z]", form.partition(")")[0])))
    if len(symbols) < 2 or not form.startswith("(") or (table != "DATATABLE" and not symbols.startswith("XY")):
        raise ValueError(f"its {table} has the form {form[:30]}")
    if table == "DATATABLE":
        labels = _page(labels, symbols)
    x_units = labels.get("XUNITS", "")
    unit = stated_unit(x_units)
    if not unit and not _NO_UNIT.fullmatch(x_units):
        raise ValueError(f"its XUNITS, {x_units}, are not nanometres, micrometres or 1/cm")
    try:
        axis, y = _points(form, len(symbols), lines, labels)
    except ValueError:
        # Software that follows the computer's language writes decimal commas, against the standard.
        if "NPOINTS" not in labels or any("." in line for line in lines) or not _DECIMAL_COMMA.search(" ".join(lines)):
            raise
        axis, y = _points(form, len(symbols), [_DECIMAL_COMMA.sub(".", line) for line in lines], labels)
    title = " ".join(labels.get("TITLE", "").split())
    return _Spectrum(title, axis, y * _number(labels, "YFACTOR", 1), unit, labels.get("YUNITS", ""))


def _points(form: str, width: int, lines: list[str], labels: _Labels) -> tuple[Array, Array]:
    """The axis in its unit, and the values as they are stored."""
    factor = _number(labels, "XFACTOR", 1)
    if "++" not in form:
        axis, y = read_tuples(lines, width).T[:2]
        _check_count(len(y), labels)
        return axis * factor, y
    count = int(_number(labels, "NPOINTS"))
    check_limit("A block", count, "rows")
    y, starts, positions = read_series(lines, count)
    _check_count(len(y), labels)
    axis = np.linspace(_number(labels, "FIRSTX"), _number(labels, "LASTX"), count)
    if count < 2:
        return axis, y
    # A line's X is rounded, and some writers give that of the point before.
    expected, step = axis[positions.clip(max=count - 1)], abs(axis[1] - axis[0])
    factor = min(factor, 1.0, key=lambda scale: np.abs(starts * scale - expected).max())  # Not all writers apply it.
    apart = np.abs(starts * factor - expected)
    rounding = 0 if (starts % 1).any() else abs(factor)
    if len(starts) == count and apart[[0, -1]].max() <= step and apart.max() > rounding + step / 10:
        return starts * factor, y  # Each point has a line, and the bands are not evenly spaced.
    if apart.max() > max(1.5, count / 2000) * step + rounding:
        raise ValueError(f"the line for X = {starts[apart.argmax()]:g} does not fit FIRSTX, LASTX and XFACTOR")
    return axis, y


def _page(labels: _Labels, symbols: str) -> _Labels:
    """The labels of a page of NTUPLES, under the names that a plain block has."""
    columns = [symbol.strip().upper() for symbol in labels.get("SYMBOL", "").split(",")]

    def entry(name: str, symbol: str) -> str:
        return dict(zip(columns, labels.get(name, "").split(","), strict=False)).get(symbol, "").strip()

    x, y = symbols[0], symbols[1]
    page = {"FIRSTX": entry("FIRST", x), "LASTX": entry("LAST", x), "NPOINTS": labels.get("NPOINTS")}
    page |= {"XUNITS": entry("UNITS", x), "YUNITS": entry("UNITS", y) or entry("VARNAME", y)}
    page |= {"XFACTOR": entry("FACTOR", x), "YFACTOR": entry("FACTOR", y)}
    page["NPOINTS"] = page["NPOINTS"] or entry("VARDIM", x)
    page["TITLE"] = f"{labels.get('TITLE', '')} {labels.get('PAGE', '')}"
    return labels | {name: value for name, value in page.items() if value}


def _check_count(count: int, labels: _Labels) -> None:
    if count != (stated := _number(labels, "NPOINTS", count)):
        raise ValueError(f"a block has {count} points, and its NPOINTS is {stated:g}")


def _number(labels: _Labels, name: str, default: float | None = None) -> float:
    if not labels.get(name) and default is not None:
        return default
    try:
        return float(labels[name].replace(",", "."))
    except (KeyError, ValueError):
        raise ValueError(f"it has no number for {name}") from None
