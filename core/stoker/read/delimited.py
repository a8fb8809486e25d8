"""Text files: CSV, TSV and columns parted by spaces."""

import codecs
import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from statistics import median_high
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from charset_normalizer import from_bytes

from stoker.read.grid import Grid
from stoker.read.limits import check_shape
from stoker.runtime import StokerError

# A table has too few letters to tell all code pages apart, and the Korean and other Latin ones spoil °C, º and ³.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "gb18030", "cp932"]
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SIGNS = re.compile("[°º][CF]|µ[mg]|m³| ± ")
_SPACED = re.compile(r"(?:[^,]*|[-\d\s,]*) [-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?(?: +[-+\d]|\s*$)")
_QUOTED = re.compile(r'"[^"\n]*"')


def as_utf8(raw: bytes, source: str) -> tuple[bytes, str]:
    """The text in UTF-8, and the name of the encoding that it had."""
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1.0)
    # Of the encodings that fit, UTF-8 is never a coincidence, and nor is one that spells a unit.
    match = min(
        matches,
        key=lambda m: m.encoding != "utf_8" and 2 - bool(_SIGNS.search(raw[:9999].decode(m.encoding, "ignore"))),
        default=None,
    )
    if match is None:
        raise StokerError(f"{source} is not text in an encoding that Stoker knows. Save it as CSV UTF-8, or as xlsx.")
    data = raw.removeprefix(codecs.BOM_UTF8) if match.encoding in ("ascii", "utf_8") else str(match).encode()
    return data, match.encoding


def split_text(data: bytes, source: str) -> Grid:
    if b"\0" in data or data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\x1a")):
        data = data.replace(b"\0", b"").rstrip(b"\r\n\x1a")
    head = data[:200_000].decode(errors="ignore")
    lines = [line for line in head.splitlines()[:400] if line.strip()]
    if not lines:
        return Grid(source, [])
    lines = _QUOTED.sub("", "\n".join(lines[:: len(lines) // 20 + 1])).split("\n")
    if stated := _SEPARATOR_LINE.match(head):
        separator, data = stated[1], data[stated.end() :]
    else:
        separator = _sniff(lines)
    if separator == " ":
        data = re.sub(rb"(?m)^ +|(?<! ) +(?=\r?$)", b"", data)
    end = b"\n" if b"\n" in data else b"\r"
    height = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(end))) + (not data.endswith(end))
    width = 1 if separator == " " else median_high(line.count(separator) for line in lines) + 1
    check_shape(source, height, width)

    grid = None
    has_quotes = b'"' in data
    if separator != " " and not (has_quotes and f'{separator} "'.encode() in data):
        with suppress(pa.ArrowInvalid):
            grid = _even_lines(data, source, separator, width)
    grid = grid or _any_lines(data.decode(errors="replace"), source, separator)
    if has_quotes and grid.height < height:
        _check_quotes(grid)
    return replace(grid, quoted=data.startswith(b'"'))


def _sniff(lines: list[str]) -> str:
    bare = "\n".join(lines)
    counts = {separator: bare.count(separator) for separator in _SEPARATORS}
    likely = [separator for separator, count in counts.items() if count > max(counts.values()) / 5]
    spaced = sum(bool(_SPACED.match(line[:200])) for line in lines)
    if spaced > len(lines) / 2 and likely in ([], [","]):
        likely.append(" ")
    if len(likely) < 2:
        return likely[0] if likely else ","

    from clevercsv import Detector  # Slow to import, and a clean file leaves it nothing to choose between.

    dialect = Detector().detect("\n".join(line[:300] for line in lines), delimiters=likely)
    return dialect.delimiter if dialect and dialect.delimiter else likely[-1]


def _even_lines(data: bytes, source: str, separator: str, width: int) -> Grid:
    """The quick way, for a file whose lines have the same number of cells, but for a few such as a title."""
    names = [str(position) for position in range(width)]
    odd: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip" if len(odd) < 1000 else "error"

    def parse(**options: Any) -> list[pa.Array]:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=b'"' in data, ignore_empty_lines=False, **options
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    with suppress(pa.ArrowInvalid):
        return Grid(source, parse(), separator=separator)
    columns = parse(invalid_row_handler=set_aside)
    if any('"' in text or text.count(separator) >= width for text in odd.values()):
        raise pa.ArrowInvalid
    others = _any_lines("\n".join(odd.values()), source, separator)
    is_odd = np.zeros(len(columns[0]) + len(odd), dtype=bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, len(columns[0]) + is_odd.cumsum(), (~is_odd).cumsum()) - 1
    lengths = np.full(len(order), width)
    lengths[is_odd] = others.lengths
    pairs = zip_longest(columns, others.columns, fillvalue=pa.nulls(len(odd), pa.string()))
    return Grid(source, [pa.concat_arrays(pair).take(order) for pair in pairs], separator=separator, lengths=lengths)


def _any_lines(text: str, source: str, separator: str) -> Grid:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise _open_quote(source, len(rows) + 1) from error
    lengths = np.array([len(row) for row in rows], dtype=int)
    check_shape(source, len(rows), lengths.max(initial=0))
    columns = [pa.array([cell or None for cell in cells], pa.string()) for cells in zip_longest(*rows)]
    return Grid(source, columns, separator=separator, lengths=lengths)


def _check_quotes(grid: Grid) -> None:
    """A stray quotation mark swallows the rows below it into one cell."""
    for column in grid.columns:
        for position in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
            lines = column[position].as_py().split("\n")
            whole_rows = len(grid.columns) > 1 and lines[1].count(grid.separator) == len(grid.columns) - 1
            figures = re.findall(rf"{re.escape(grid.separator)}-?\d", "".join(lines[:2]))
            if (whole_rows and figures) or len(figures) >= max(3, len(grid.columns) / 2):
                raise _open_quote(grid.source, position + 1)


def _open_quote(source: str, row: int) -> StokerError:
    return StokerError(
        f'{source}, row {row}: a quotation mark (") opens a cell and does not close it. Remove or close it.'
    )
