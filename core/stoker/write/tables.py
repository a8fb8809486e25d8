"""Converting a table to the bytes of a CSV or xlsx file.

CSV is UTF-8, with a byte order mark for Excel unless it is plain ASCII. Text that starts with `=`, `+`, `-` or `@` gets
a `'` in front, so that a spreadsheet does not run it; Stoker reads it back without. A workbook holds such text
unchanged, numbers to 16 digits, and up to 1,048,575 rows.
"""

import io
import math
import tempfile
import traceback
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stoker.runtime import StokerError

_ROWS_AT_ONCE = 20_000
_MOST_XLSX_ROWS, _MOST_XLSX_COLUMNS, _LONGEST_XLSX_TEXT = 1_048_575, 16_384, 32_767


def delimited_bytes(frame: pd.DataFrame, separator: str) -> bytes:
    """`frame` in UTF-8, with `separator` between cells. Text that a spreadsheet would run gets a leading `'`."""
    return b"".join(_delimited_parts(frame, separator))


def delimited_file(frame: pd.DataFrame, separator: str) -> Iterator[bytes]:
    """The `delimited_bytes` of `frame` and `separator` for a file, a little at a time."""
    texts = [
        pd.Series(map(str, frame.columns)),
        *(cells for _, cells in frame.items() if cells.dtype.kind not in "fiubM"),
    ]
    if any(
        pc.any(pc.invert(pc.string_is_ascii(pa.array(each.astype("str"), pa.large_string())))).as_py() for each in texts
    ):
        yield BOM_UTF8  # Without the mark, Excel takes UTF-8 for the local code page.
    yield from _delimited_parts(frame, separator)


def _delimited_parts(frame: pd.DataFrame, separator: str) -> Iterator[bytes]:
    headers = _delimited_text(pa.array(map(str, frame.columns), pa.string()), separator)
    yield separator.join(headers.to_pylist()).encode() + b"\n"
    for columns in _chunks(frame):
        cells = [_delimited_cells(column, separator) for column in columns]
        lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer().to_pybytes() + b"\n"


def xlsx_bytes(frame: pd.DataFrame) -> bytes:
    """`frame` as a workbook, in which no text is a formula or a link. Raises `StokerError` if it does not fit."""
    if len(frame) > _MOST_XLSX_ROWS or frame.shape[1] > _MOST_XLSX_COLUMNS:
        raise StokerError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit in a workbook. Write CSV instead."
        )
    result = io.BytesIO()
    with _streamed_workbook(result) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.add_write_handler(str, _write_text)
        sheet.add_write_handler(float, _write_number)
        for j, (header, dtype) in enumerate(frame.dtypes.items()):
            sheet.write_string(0, j, str(header), bold)
            sheet.set_column(j, j, min(max(len(str(header)) + 2, 11 if dtype.kind in "fiub" else 20), 40))
        sheet.freeze_panes(1, 0)
        rows = (row for columns in _chunks(frame) for row in zip(*(each.to_pylist() for each in columns), strict=True))
        for number, row in enumerate(rows, start=1):
            sheet.write_row(number, 0, row)
    return result.getvalue()


@contextmanager
def _streamed_workbook(file: io.BytesIO) -> Iterator[Any]:
    """A workbook that keeps its rows in temporary files, not in memory. Raises `OSError` if their disk is full."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "tmpdir": folder, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        try:
            with xlsxwriter.Workbook(file, options) as book:
                yield book
        except xlsxwriter.exceptions.FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # Closes the half-written zip file while `file` is open.
            raise OSError(cause.errno, f"{cause.strerror}, in the temporary folder {tempfile.gettempdir()}") from None


def _write_text(sheet: Any, row: int, column: int, text: str, *_: Any) -> int:
    if len(text) > _LONGEST_XLSX_TEXT:
        raise StokerError(f"The text that starts {text[:30]!r} is too long for a workbook's cell. Write CSV instead.")
    return sheet.write_string(row, column, text) if text else 0


def _write_number(sheet: Any, row: int, column: int, value: float, *_: Any) -> int:
    return (
        sheet.write_number(row, column, value) if math.isfinite(value) else sheet.write_string(row, column, str(value))
    )


def _chunks(frame: pd.DataFrame) -> Iterator[list[pa.Array]]:
    columns = [_arrow(column) for _, column in frame.items()]
    for start in range(0, len(frame) if columns else 0, _ROWS_AT_ONCE):
        yield [column.slice(start, _ROWS_AT_ONCE) for column in columns]


def _arrow(column: pd.Series) -> pa.Array:
    """Numbers, booleans, times or text."""
    if column.dtype == object:
        column = column.infer_objects()
        if pd.api.types.infer_dtype(column) in ("boolean", "integer", "floating", "mixed-integer-float"):
            column = column.convert_dtypes()
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None) if column.dt.tz is None else column.astype("str")
    is_text = column.dtype.kind not in "fiubM"
    cells = pa.array(column.astype("str") if is_text else column, from_pandas=True)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    # A spreadsheet keeps 15 digits, which would change a long id.
    is_long = column.dtype.kind in "iu" and bool((column.abs() >= 10**15).any())
    return cells.cast(pa.string()) if is_text or is_long else cells


def _delimited_cells(cells: pa.Array, separator: str) -> pa.Array:
    if pa.types.is_string(cells.type):
        coded = cells.dictionary_encode()  # Notes, units and labels repeat.
        return _delimited_text(coded.dictionary, separator).take(coded.indices)
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_timestamp(cells.type):
        return pa.array(cells.to_pandas().astype("str"), from_pandas=True).cast(pa.string())
    return cells.cast(pa.string())


def _delimited_text(cells: pa.Array, separator: str) -> pa.Array:
    risky = pc.match_substring_regex(cells, r"^'*(?:\s*[-+=@]|[\t\r])")
    if risky.true_count:
        harmless = pc.match_substring_regex(cells, r"^(?:-+|[-+][\d.,]+(?:[eE][-+]?\d+)?)$")
        cells = pc.if_else(pc.and_not(risky, harmless), _glue("'", cells), cells)
    # Semicolons and tabs too, since a spreadsheet may be set to split on them.
    special = pc.match_substring_regex(cells, f'[";\t\r\n{separator}]')
    return (
        pc.if_else(special, _glue('"', pc.replace_substring(cells, '"', '""'), '"'), cells)
        if special.true_count
        else cells
    )


def _glue(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
