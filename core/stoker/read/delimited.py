"""Text files: CSV, TSV and columns parted by spaces."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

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
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SIGNS = re.compile("[°º][CF]|µ[mg]|m³| ± ")
_SPACED = re.compile(r"(?:[^,]*|[-\d\s,]*) [-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?(?: +[-+\d]|\s*$)")
_QUOTED = re.compile(r'"[^"\n]*"')


def decode(raw: bytes, source: str) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    # Of the encodings that fit, UTF-8 is never a coincidence, and nor is one that spells a unit.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1.0)
    match = min(
        matches, key=lambda match: (match.encoding != "utf_8", not _SIGNS.search(str(match), 0, 9999)), default=None
    )
    if match is None:
        raise StokerError(f"{source} is not text in an encoding that Stoker knows. Save it as CSV UTF-8, or as xlsx.")
    return str(match), match.encoding


def split_text(text: str, source: str) -> Grid:
    text = text.replace("\0", "").rstrip("\r\n\x1a")
    lines = [line for line in text[:200_000].splitlines()[:400] if line.strip()]
    if not lines:
        return Grid(source, [])
    if stated := _SEPARATOR_LINE.match(text):
        separator, text = stated[1], text[stated.end() :]
    else:
        separator = _sniff(lines[:: len(lines) // 20 + 1])
    if separator == " ":
        text = re.sub(r"(?m)^ +|(?<! ) +(?=\r?$)", "", text)
    height = (text.count("\n") or text.count("\r")) + 1
    first = re.match(r"[^\r\n]*", text)
    width = _QUOTED.sub("", first[0] if first else "").count(separator) + 1
    check_shape(source, height, 1 if separator == " " else width)

    grid = None
    has_quotes = '"' in text
    if separator != " " and not (has_quotes and f'{separator} "' in text):
        with suppress(pa.ArrowInvalid):
            grid = _even_lines(text, source, separator, width)
    grid = grid or _uneven_lines(text, source, separator)
    if has_quotes and grid.height < height:
        _check_quotes(grid)
    return replace(grid, quoted=text.startswith('"'))


def _sniff(lines: list[str]) -> str:
    bare = _QUOTED.sub("", "\n".join(lines))
    counts = {separator: bare.count(separator) for separator in _SEPARATORS}
    likely = [separator for separator, count in counts.items() if count > max(counts.values()) / 5]
    spaced = sum(bool(_SPACED.match(line[:200])) for line in bare.splitlines())
    if spaced > len(lines) / 2 and likely in ([], [","]):
        likely.append(" ")
    if len(likely) < 2:
        return likely[0] if likely else ","

    from clevercsv import Detector  # Slow to import, and a clean file leaves it nothing to choose between.

    dialect = Detector().detect("\n".join(line[:300] for line in bare.splitlines()), delimiters=likely)
    return dialect.delimiter if dialect and dialect.delimiter else likely[-1]


def _even_lines(text: str, source: str, separator: str, width: int) -> Grid:
    """The quick way, for a file whose lines all have the same number of cells."""
    names = [str(position) for position in range(width)]
    data = text.encode()
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )
    return Grid(source, [column.combine_chunks() for column in table.columns], separator=separator)


def _uneven_lines(text: str, source: str, separator: str) -> Grid:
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
