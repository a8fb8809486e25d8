"""Columns of Arrow text as numbers or labels: `stoker.runtime.cells`, with fast paths for uniform columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stoker.read.findings import Finding
from stoker.runtime import StokerError
from stoker.runtime.cells import (
    EMPTY,
    FIGURES,
    GAP,
    NUMBER,
    TEXT,
    ParsedColumn,
    cell_text,
    parse_column,
    read_cell,
    resolve_numbers,
)
from stoker.runtime.parts import Array
from stoker.runtime.texts import LABEL_GAPS, tidy

_GAP_WORDS = pa.array(["", *LABEL_GAPS])
_STARTS_A_GAP = np.isin(np.arange(256), [gap.encode()[0] for gap in LABEL_GAPS])
_PLAIN = re.compile(r"\s*[-+]?\d*([.,]?)\d+(?:[eE][-+]?\d+)?\s*")
_TWO_READINGS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_NOT_NUMBERS = {r"^\d{4}[-/.]\d\d?[-/.]\d\d?\b|^\d\d?[-/.]\d\d?[-/.]\d{4}": "2000-01-01", r"^[A-Za-z].*\d": "A1"}
_NUMBERS = {
    r"^-?\d{1,20}$": "0",
    r"^-?\d{1,20}\.\d{1,30}$": "0.5",
    r"^-?\d{1,20},\d{1,30}$": "0,5",
    r"^-?[1-9]\d{0,2}\.\d{3}$": "1.000",
    r"^-?[1-9]\d{0,2},\d{3}$": "1,000",
}
"""Shapes of cells, each with a stand-in that is read as they all are. Of two that fit, the later one counts."""
_FEW_DISTINCT = 300


def parse_cells(cells: pa.Array, native: Array | None = None) -> ParsedColumn:
    """Parse a column's `cells`. `native` marks those that were stored as numbers or dates."""
    return _only_numbers(cells, native) or _only_words_or_dates(cells, native) or _cell_by_cell(cells, native)


def _only_words_or_dates(cells: pa.Array, native: Array | None) -> ParsedColumn | None:
    kind = read_cell(cells[0].as_py()).kind
    if kind == TEXT:
        first, _ = end_bytes(cells)
        if first.min() < ord("A") or first.max() >= 0xE2:  # Digits, signs and spaces start outside these, in UTF-8.
            return None
    elif kind != FIGURES or cast(cells[:1], pa.timestamp("us")) is None or cast(cells, pa.timestamp("us")) is None:
        return None
    kinds = cells.is_valid().to_numpy(zero_copy_only=False) * np.uint8(kind)
    nothing = np.broadcast_to(np.nan, len(cells))
    return ParsedColumn(cells, kinds, nothing, nothing[:], native=native)


def _only_numbers(cells: pa.Array, native: Array | None) -> ParsedColumn | None:
    """A column of gaps and of numbers with one decimal mark. Its `point` and `comma` are the same array."""
    mark = assumed = text = ""
    for cell in cells[:8]:
        text = cell.as_py()
        if text and (found := _PLAIN.fullmatch(text)):
            assumed = found[1] or assumed
            if found[1] and not _TWO_READINGS.fullmatch(text):
                mark = found[1]
                break
        elif text and text.strip() not in LABEL_GAPS:
            return None
    plain = cells
    if assumed == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        plain = pc.replace_substring(cells, ",", ".")
    values = cast(plain, pa.float64()) if not text or text == text.strip() else None
    if values is None:
        plain = pc.utf8_trim_whitespace(plain)
        values = cast(pc.if_else(pc.is_in(plain, _GAP_WORDS), None, plain), pa.float64())
    if values is None:
        return None
    kinds = np.full(len(values), NUMBER, np.uint8)
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            return None
        kinds[np.isnan(values)] = GAP
        kinds[pc.equal(plain, "").fill_null(True).to_numpy(zero_copy_only=False)] = EMPTY
    if native is not None and native[kinds == NUMBER].all():
        return ParsedColumn(cells, kinds, values, values, None, mark, native)
    return ParsedColumn(cells, kinds, values, values, None, mark, native, "" if mark else assumed or ".")


def _cell_by_cell(cells: pa.Array, native: Array | None) -> ParsedColumn:
    """Each distinct text is parsed once. Where they are many, one of each shape is parsed for all that have it."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    distinct, index = encoded.dictionary, encoded.indices.to_numpy()
    if len(distinct) <= _FEW_DISTINCT:
        return parse_column(cells, distinct.to_pylist(), index, native)
    shapes, stand_ins = np.full(len(distinct), -1), _NOT_NUMBERS | _NUMBERS
    for shape, pattern in enumerate(stand_ins):
        shapes[matching(distinct, pattern)] = shape
    numbers, own = pc.if_else(shapes >= len(_NOT_NUMBERS), distinct, None), shapes < 0
    shapes[own] = len(stand_ins) + np.arange(own.sum())
    texts = [*stand_ins.values(), *distinct.filter(own).to_pylist()]
    used, shapes = np.unique(shapes, return_inverse=True)
    column = parse_column(cells, [texts[shape] for shape in used.tolist()], shapes[index], native)

    # A stand-in tells which readings a number has, and its own digits give their values.
    point, comma = (
        digits.cast(pa.float64()).to_numpy(zero_copy_only=False)[index]
        for digits in (
            pc.replace_substring(numbers, ",", ""),
            pc.replace_substring(pc.replace_substring(numbers, ".", ""), ",", "."),
        )
    )
    for read, values in (
        (column.point, point),
        (column.comma, comma if native is None else np.where(native, point, comma)),
    ):
        np.copyto(read, values, where=~np.isnan(read) & ~np.isnan(values))
    return column


def select(column: ParsedColumn, keep: Array) -> ParsedColumn:
    """The cells of `column` in the mask `keep`."""
    arrays: dict[str, Any] = {
        name: array[keep] for name, array in vars(column).items() if isinstance(array, np.ndarray)
    }
    if column.comma is column.point:
        arrays["comma"] = arrays["point"]
    return replace(column, cells=column.cells.filter(keep), **arrays)


def read_numbers(
    column: ParsedColumn, header: str, rows: Array, source: str, usual: str, may_add_unit: bool = True
) -> tuple[Array, str, dict[int, str], list[Finding]]:
    """`resolve_numbers` for a column of the file `source`: its values, unit, unreadable texts by row, and findings."""
    cells = column.cells
    if column.assumed not in ("", usual or ".") and pc.any(pc.match_substring(cells, column.assumed)).as_py():
        column = _cell_by_cell(cells, column.native)
    if column.comma is column.point:
        return column.point, "", {}, []
    try:
        values, unreadable, thousands, unit = resolve_numbers(column, header, usual, may_add_unit, rows)
    except StokerError as error:
        raise StokerError(f"{source}, {error}") from error
    uses_comma = (column.mark or usual) == ","
    ambiguous = np.abs(column.point - column.comma) > 0
    other_mark = ambiguous & ~thousands & (values != (column.comma if uses_comma else column.point))
    other_mark |= np.isnan(column.comma if column.mark == "," else column.point)
    conversions = {
        "a mark before three digits was read as a thousands separator": thousands,
        f"a decimal {'point' if column.mark == ',' else 'comma'} was read where others have none": other_mark,
        "a value was read without its uncertainty": matching(cells, r"±|\+ ?/? ?[-–−]|\([\d.,]+\)"),
    }
    findings = []
    for how, mask in conversions.items():
        if len(found := np.flatnonzero(mask & ~np.isnan(values))):
            example = f"{cells[found[0]].as_py().strip()!r} as {values[found[0]]:.15g}"
            findings.append(Finding(f"In {header!r}, {how}, such as {example}.", rows[found].tolist()))
    texts = map(tidy, cells.filter(unreadable).to_pylist())
    return values, unit, dict(zip(rows[unreadable].tolist(), texts, strict=True)), findings


def is_identifier(column: ParsedColumn) -> bool:
    """Whether reading `column` as numbers would change it: `007`, or more digits than a float has."""
    if column.mark or (column.point[:50] % 1 > 0).any():
        return False
    if (column.point >= 1e15).any():
        return bool(matching(column.cells, r"^ *\d{16,} *$").any())
    return bool((end_bytes(column.cells)[0] < ord("1")).any()) and bool(matching(column.cells, r"^ *0\d+ *$").any())


def labels(cells: pa.Array) -> pa.Array:
    """`cells` as tidy text, with null for a gap."""
    first, last = end_bytes(cells)
    is_ascii = np.frombuffer(cells.buffers()[2] or b"", np.uint8).max(initial=0) < 128
    if is_ascii and np.minimum(first, last).min(initial=255) > ord(" ") and not _STARTS_A_GAP.take(first).any():
        return cells
    cells = pc.ascii_trim_whitespace(cells)
    if not is_ascii:
        encoded = cells.dictionary_encode()
        cells = pa.array(map(tidy, encoded.dictionary.to_pylist()), cells.type).take(encoded.indices)
    gaps = pc.is_in(cells, _GAP_WORDS)
    return pc.if_else(gaps, None, cells) if gaps.true_count else cells


def end_bytes(cells: pa.Array) -> tuple[Array, Array]:
    """The first and the last byte of each of the `cells` that is not null; 0 for empty text. Faster than any search."""
    cells = cells.drop_null()
    _, offsets, content = cells.buffers()
    if not len(cells) or not content:
        return np.zeros(len(cells), np.uint8), np.zeros(len(cells), np.uint8)
    width = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    edges: Array = np.frombuffer(offsets, width, cells.offset + len(cells) + 1)[cells.offset :]
    text, filled = np.frombuffer(content, np.uint8), edges[1:] > edges[:-1]
    return text.take(edges[:-1], mode="clip") * filled, text.take(edges[1:] - 1, mode="clip") * filled


def as_text(column: pd.Series) -> pa.Array:
    """A `column` of any type as text, with null for a gap."""
    if column.dtype == object:
        return pa.array(list(map(cell_text, column)), pa.string(), mask=column.isna().to_numpy())
    cells = pa.array(column if column.dtype.kind in "iuf" else column.astype("str"), from_pandas=True).cast(pa.string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def matching(cells: pa.Array, pattern: str) -> Array:
    """A mask of the `cells` in which the regular expression `pattern` is found."""
    if len(cells) > 5000 and len(cells[:200].unique()) < 100:
        encoded = cells.dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) <= 5000:
            return matching(encoded.dictionary, pattern)[encoded.indices.to_numpy()]
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def cast(cells: pa.Array, to: pa.DataType) -> Array | None:
    """`cells` as the type `to`, or None if Arrow cannot convert one of them."""
    try:
        return cells.cast(to).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
