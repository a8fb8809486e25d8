"""A table spelt as CSV or xlsx, a column at a time."""

import io
import re
import zipfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stoker.runtime import StokerError

_ROWS_AT_ONCE = 20_000
_MOST_XLSX_ROWS, _MOST_XLSX_COLUMNS, _LONGEST_XLSX_TEXT = 1_048_575, 16_384, 32_767
_SHEET = "xl/worksheets/sheet1.xml"
_NOT_XML = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def delimited_bytes(frame: pd.DataFrame, separator: str) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    headers = _delimited_text(pa.array(map(str, frame.columns), pa.string()), separator)
    pieces = [separator.join(headers.to_pylist()).encode() + b"\n"]
    for columns in _chunks(frame):
        cells = [_delimited_cells(column, separator) for column in columns]
        pieces.append(_joined(_glue(pc.binary_join_element_wise(*cells, separator, null_handling="replace"), "\n")))
    return b"".join(pieces)


def xlsx_bytes(frame: pd.DataFrame) -> bytes:
    """XlsxWriter makes the workbook and its header. The rows are added as XML, many times sooner than cell by cell."""
    import xlsxwriter

    if len(frame) > _MOST_XLSX_ROWS or frame.shape[1] > _MOST_XLSX_COLUMNS:
        raise StokerError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit in a workbook. Write CSV instead."
        )
    shell, result = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(shell, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        dates = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for j, (header, dtype) in enumerate(frame.dtypes.items()):
            sheet.write_string(0, j, str(header), bold)
            width = min(max(len(str(header)) + 2, 11 if dtype.kind in "fiub" else 20), 40)
            sheet.set_column(j, j, width, dates if dtype.kind == "M" else None)
        sheet.freeze_panes(1, 0)
    corner = xlsxwriter.utility.xl_rowcol_to_cell(len(frame), max(frame.shape[1] - 1, 0))
    with (
        zipfile.ZipFile(shell) as source,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            if name != _SHEET:
                target.writestr(name, source.read(name))
        start, end, rest = source.read(_SHEET).decode().partition("</sheetData>")
        date_style = re.search(r'<col [^>]*style="(\d+)"', start)
        with target.open(_SHEET, "w") as stream:
            stream.write(re.sub(r'(?<=<dimension ref=")[^"]*', f"A1:{corner}", start).encode())
            for columns in _chunks(frame):
                cells = [_xlsx_cells(column, date_style[1] if date_style else "0") for column in columns]
                stream.write(_joined(_glue("<row>", *(cell.fill_null("<c/>") for cell in cells), "</row>")))
            stream.write((end + rest).encode())
    return result.getvalue()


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
        return _delimited_text(cells, separator)
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_timestamp(cells.type):
        return pa.array(cells.to_pandas().astype("str"), from_pandas=True).cast(pa.string())
    return cells.cast(pa.string())


def _delimited_text(cells: pa.Array, separator: str) -> pa.Array:
    risky = pc.match_substring_regex(cells, r"^(?:\s*[-+=@]|[\t\r])")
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


def _xlsx_cells(cells: pa.Array, date_style: str) -> pa.Array:
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, '<c t="b"><v>1</v></c>', '<c t="b"><v>0</v></c>')
    if pa.types.is_timestamp(cells.type):
        days = (cells.to_numpy(zero_copy_only=False) - np.datetime64("1899-12-30")) / np.timedelta64(1, "D")
        return _glue(f'<c s="{date_style}"><v>', pa.array(days, from_pandas=True).cast(pa.string()), "</v></c>")
    if not pa.types.is_string(cells.type):
        spelt = cells.cast(pa.string())
        numbers, infinite = _glue("<c><v>", spelt, "</v></c>"), pc.is_inf(cells)
        return pc.if_else(infinite, _xlsx_cells(spelt, date_style), numbers) if infinite.true_count else numbers
    encoded = cells.dictionary_encode()
    return pa.array(map(_xlsx_text, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _xlsx_text(text: str) -> str | None:
    if len(text) > _LONGEST_XLSX_TEXT:
        raise StokerError(f"The text that starts {text[:30]!r} is too long for a workbook's cell. Write CSV instead.")
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else None


def _glue(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _joined(lines: pa.Array) -> bytes:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer().to_pybytes()
