"""Text files: CSV, TSV and columns separated by spaces. Arrow's parser splits them all.

Cells may be separated by commas, semicolons, tabs, bars or spaces, and a `sep=` line is obeyed. The text may be UTF-8,
UTF-16, Windows-1252, Windows-1251, GB 18030 or Shift JIS. Outside Unicode the encoding is inferred and named, and
letters may come out wrong; saving as CSV UTF-8 settles it. A file that mixes encodings is refused. A line with too few
cells is read from the left, with a warning, and one with too many is refused.
"""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest
from statistics import median_high

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stoker.read.grid import Grid
from stoker.read.limits import check_shape
from stoker.runtime import StokerError

# A table has too few letters to tell all code pages apart, and the Korean and other Latin ones spoil °C, º and ³.
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp1252", "cp1251", "gb18030", "cp932"]
_HEAD_BYTES = 200_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SPACED = re.compile(r"(?:[^,]*|[-\d\s,]*) [-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?(?: +[-+\d]|\s*$)")
_MARKED_TEXT = r"^'('*(?:\s*[-+=@]|[\t\r]))"
_NO_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d)|,\d[\d.]*,")
_QUOTED = re.compile(r'"[^"\n]*"')


def as_utf8(raw: bytes, source: str) -> tuple[bytes, str]:
    """The file `source`'s `raw` text in UTF-8, and its code page, if any. Raises `StokerError` if it is not text."""
    sample, candidates = _encoding_sample(raw), _UNICODE + _CODE_PAGES
    encoding = chardet.detect(
        sample, max_bytes=len(raw) + 1, include_encodings=candidates, no_match_encoding=None, compat_names=False
    )["encoding"]
    if encoding is None:
        raise StokerError(f"{source} is not text in an encoding that Stoker knows. Save it as CSV UTF-8, or as xlsx.")
    if encoding in ("ascii", "utf-8") and sample[-1:].isascii():  # chardet accepts a last letter that is cut short.
        return raw, ""
    if encoding in ("cp1252", "cp1251") and any(map(_is_utf8_beyond_ascii, sample.splitlines())):
        raise StokerError(
            f"{source} mixes UTF-8 with another encoding, as when two exports are joined, so some letters would be "
            "wrong. Save each part as CSV UTF-8, and join them again."
        )
    try:
        return raw.decode(encoding).encode(), encoding if encoding in _CODE_PAGES else ""
    except UnicodeDecodeError as error:
        raise StokerError(f"{source} is damaged or cut short at byte {error.start:,}. Export it again.") from error


def _is_utf8_beyond_ascii(line: bytes) -> bool:
    return not line.isascii() and "\ufffd" not in line.decode(errors="replace")


def _encoding_sample(raw: bytes) -> bytes:
    """The first line and those that are not ASCII. Rows of plain numbers would outweigh a header's few accents."""
    ends_in_ascii = np.frombuffer(raw, np.uint8)[_HEAD_BYTES:].max(initial=0) < 128
    first, *others = io.BytesIO(raw[: 2 * _HEAD_BYTES] if ends_in_ascii else raw).readlines() or [b""]
    lines = first + b"".join(line for line in others if not line.isascii())
    return lines.rstrip(b"\0\x1a").replace(b"\x1b", b"")  # Padding and colour codes look binary to chardet.


def split_text(data: bytes, source: str) -> Grid:
    """The cells of the file `source`'s UTF-8 `data`. Raises `StokerError` for an open quote, or past a limit."""
    if b"\0" in data or data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\x1a")):
        data = data.replace(b"\0", b"").rstrip(b"\r\n\x1a")
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    lines = [line for line in head.splitlines()[:400] if line.strip()]
    if not lines:
        return Grid(source, [])
    lines = _QUOTED.sub("", "\n".join(lines[:: len(lines) // 20 + 1])).split("\n")
    if stated := _SEPARATOR_LINE.match(head):
        separator, data = stated[1], data[stated.end() :] or b"\n"
    else:
        separator = _sniff(lines)
    has_quotes = b'"' in data
    if separator == " " or (has_quotes and any(f'{before} "'.encode() in data for before in f"{separator}\n ")):
        data = _without_padding(data, separator)
    end = b"\n" if b"\n" in data else b"\r"
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // _HEAD_BYTES + 1)  # Faster than bytes.count.
    height = sum(int(np.count_nonzero(block == ord(end))) for block in blocks) + (not data.endswith(end))
    width = max(1, median_high(len(line.split(separator.strip(" ") or None)) for line in lines))
    check_shape(source, height, width)
    try:
        grid = _split_lines(data, source, separator, width, height)
    except pa.ArrowInvalid as error:
        raise StokerError(f"{source} could not be split into cells ({error}). Save it again as CSV or xlsx.") from error
    if has_quotes and grid.height < height:
        _check_quotes(grid)
    if b"'" in data:  # The mark with which Stoker, like a spreadsheet, keeps text from being run as a formula.
        grid = replace(grid, columns=[pc.replace_substring_regex(c, _MARKED_TEXT, r"\1") for c in grid.columns])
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
    if likely in ([",", ";"], [",", "\t"]) and not _NO_DECIMAL_COMMA.search(bare):
        return likely[1]

    from clevercsv import Detector  # Slow to import, and a clean file leaves it nothing to choose between.

    dialect = Detector().detect("\n".join(line[:300] for line in lines), delimiters=likely)
    return dialect.delimiter if dialect and dialect.delimiter else likely[-1]


def _without_padding(data: bytes, separator: str) -> bytes:
    """Remove the spaces before each cell and at each line's end, except inside quotation marks."""
    start = rf"(?<![^\r\n{re.escape(separator)}])"
    return re.sub(rf'{start}(?: *+("(?:[^"]|"")*+")| ++)|(?<! ) ++(?![^\r\n])'.encode(), rb"\1", data)


def _split_lines(data: bytes, source: str, separator: str, width: int, height: int) -> Grid:
    """Arrow needs lines of one `width`. Others, such as a title, are padded, split apart and put back in place."""
    odd: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    columns = _parse(data, separator, width, set_aside)
    if not odd:
        return Grid(source, columns, separator=separator)
    positions = [row.number - 1 for row in odd]
    lengths = np.full(len(columns[0]) + len(odd), width)
    lengths[positions] = [row.actual_columns for row in odd]
    widest = int(lengths.max())
    check_shape(source, height, widest)
    padded = "\n".join(row.text + separator * (widest - row.actual_columns) for row in odd)
    others = _parse(padded.encode(), separator, widest, lambda _: "skip")
    if len(others[0]) < len(odd):  # The padding fell inside a quotation that runs to the file's end.
        raise _open_quote(source, odd[-1].number)
    order = np.argsort(np.append(np.flatnonzero(lengths == width), positions), kind="stable")
    pairs = zip_longest(columns[:widest], others, fillvalue=pa.nulls(len(columns[0]), pa.string()))
    return Grid(source, [pa.concat_arrays(pair).take(order) for pair in pairs], separator=separator, lengths=lengths)


def _parse(data: bytes, separator: str, width: int, on_odd_line: Callable[[csv.InvalidRow], str]) -> list[pa.Array]:
    types = {str(position): pa.string() for position in range(width)}
    has_quotes = b'"' in data
    # Blocks that fit the processor's cache are faster, but a quoted cell must not span several.
    block = len(data) + 1 if has_quotes else max(2**20, width * 2**14)
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=list(types), use_threads=False, block_size=block),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_line,
        ),
        csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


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
