"""The xlsx, xlsm and xlsb formats. calamine reads the values, and a scan of the sheet supplies what it does not report.

That is which cells show percentages, which formulas have no result, and which cells lie far from the table: calamine
would allocate every cell up to them, so it is given a copy of the workbook without them.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine

from stoker.read.grid import Corner
from stoker.read.workbook.sheet import SMALL_AREA, Percent, Sheet, extent, shows_percent

_BUILT_IN_PERCENT_FORMATS = {9, 10}
_ROW_OR_CELL = rb"(?s)<(?:\w+:)?(?:row\b([^>]*)>|c\b%s([^>]*)(?:(?<=/)>|>(.*?)(?:</(?:\w+:)?c>|\Z)))"
_FORMULA_OR_STYLE = rb"""(?=[^>]*+>\s*<f|[^>]*\bs=["'](?:%s)["'])"""
_PLACE = re.compile(rb"""\br=["']([A-Z]*)(\d+)""")
_STYLE = re.compile(rb"""\bs=["'](\d+)""")
_VALUE = re.compile(rb"[<:](?:v\b[^>/]*>([^<]+)|is>)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
# Record numbers from Microsoft's specification of xlsb, [MS-XLSB].
_ROW, _FILLED, _NUMBER_FORMAT, _CELL_FORMAT, _SHEET, _CELL_FORMATS = 0, range(2, 12), 44, 47, 156, 617


class _Cell(NamedTuple):
    """A filled cell, and where its bytes are in the sheet's part. `result` is a formula's, and None for a constant."""

    place: Corner
    style: int
    span: tuple[int, int]
    result: bytes | None = None


class ExcelBook:
    def __init__(self, raw: bytes, archive: zipfile.ZipFile, source: str) -> None:
        self._archive, self._source = archive, source
        self._is_binary = "xl/workbook.bin" in archive.namelist()
        self._book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        self.shown = {sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible for sheet in sheets}

    def sheet(self, name: str) -> Sheet:
        part, percent_styles = self._part_of(name), self._percent_styles()
        content = self._archive.read(part)
        if not self._is_binary and _is_compact(content):
            cells, strays = _special_cells(content, percent_styles), []
        else:
            cells = list(_binary_cells(content) if self._is_binary else _xml_cells(content))
            height, width = extent([cell.place for cell in cells], self._source)
            strays = [cell for cell in cells if cell.place[0] >= height or cell.place[1] >= width]
        book = self._with_part(part, _without(content, strays)) if strays else self._book
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        uncalculated = self._uncalculated(cells)
        for (row, column), style, *_ in cells:
            if row < len(rows) and column < len(rows[0]):
                if (row, column) in uncalculated:
                    rows[row][column] = ""
                elif style in percent_styles and isinstance(value := rows[row][column], float | int):
                    rows[row][column] = Percent(value)
        return Sheet(rows, sheet.merged_cell_ranges, [cell.place for cell in strays], sorted(uncalculated))

    def _uncalculated(self, cells: list[_Cell]) -> set[Corner]:
        """Programs that cannot calculate store no result, or store 0 for all and ask Excel to calculate on opening."""
        results = {cell.place: cell.result for cell in cells if cell.result is not None}
        if set(results.values()) == {b"0"} and b"fullCalcOnLoad" in self._read("xl/workbook.xml"):
            return set(results)
        return {place for place, result in results.items() if not result}

    def _part_of(self, name: str) -> str:
        if self._is_binary:
            index, links = "xl/_rels/workbook.bin.rels", {}
            for kind, body, _ in _records(self._read("xl/workbook.bin")):
                if kind == _SHEET:
                    link, end = _wide_text(body, 8)
                    links[_wide_text(body, end)[0]] = link
        else:
            index, sheets = "xl/_rels/workbook.xml.rels", self._elements("xl/workbook.xml", "sheet")
            links = {s.attrib["name"]: value for s in sheets for key, value in s.items() if key.endswith("}id")}
        targets = {each.get("Id"): each.attrib["Target"] for each in self._elements(index, "Relationship")}
        return self._named("xl/" + targets[links[name]].removeprefix("/").removeprefix("xl/"))

    def _percent_styles(self) -> set[int]:
        if self._is_binary:
            formats, styles = {}, []
            for kind, body, _ in _records(self._read("xl/styles.bin")):
                if kind == _NUMBER_FORMAT:
                    formats[struct.unpack_from("<H", body)[0]] = _wide_text(body, 2)[0]
                elif kind == _CELL_FORMAT:
                    styles.append(struct.unpack_from("<H", body, 2)[0])
                elif kind == _CELL_FORMATS:  # Those before it belong to named styles, not to cells.
                    styles = []
        else:
            numbers = self._elements("xl/styles.xml", "numFmts/{*}numFmt")
            formats = {int(number.attrib["numFmtId"]): number.get("formatCode", "") for number in numbers}
            styles = [int(style.get("numFmtId", 0)) for style in self._elements("xl/styles.xml", "cellXfs/{*}xf")]
        percents = _BUILT_IN_PERCENT_FORMATS | {number for number, code in formats.items() if shows_percent(code)}
        return {index for index, number in enumerate(styles) if number in percents}

    def _with_part(self, part: str, content: bytes) -> calamine.CalamineWorkbook:
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
            for name in dict.fromkeys(self._archive.namelist()):
                archive.writestr(name, content if name == part else self._archive.read(name))
        return calamine.CalamineWorkbook.from_filelike(io.BytesIO(copy.getvalue()))

    def _named(self, part: str) -> str:
        """The archive's own spelling of a part's name, whose case does not count."""
        return next((name for name in self._archive.namelist() if name.lower() == part.lower()), part)

    def _read(self, part: str) -> bytes:
        return self._archive.read(part) if (part := self._named(part)) in self._archive.namelist() else b""

    def _elements(self, part: str, path: str) -> list[ElementTree.Element]:
        return ElementTree.fromstring(self._read(part) or b"<none/>").findall(".//{*}" + path)


def _is_compact(content: bytes) -> bool:
    """Whether a sheet states a size that its bytes could fill. It then has no strays to look for."""
    stated = _DIMENSION.search(content, 0, 4096)
    if not stated or (_column(stated[1]) + 1) * int(stated[2]) > max(SMALL_AREA, len(content) / 8):
        return False
    last = _PLACE.match(content, max(content.rfind(b' r="'), 0) + 1)
    return bool(last and int(last[2]) <= int(stated[2]))


def _special_cells(content: bytes, styles: set[int]) -> list[_Cell]:
    """At least the cells that have a formula, or one of these `styles`."""
    if not styles and not any(formula in content for formula in (b"<f>", b"<f ", b":f>")):
        return []
    # The others can be passed over only where each cell states its own place.
    placed = b"<c>" not in content and 0 < content.count(b"<c ") == content.count(b'<c r="')
    return list(
        _xml_cells(
            content, _FORMULA_OR_STYLE % b"|".join(b"%d" % s for s in styles) if placed and 0 not in styles else b""
        )
    )


def _xml_cells(content: bytes, only: bytes = b"") -> Iterator[_Cell]:
    row = column = -1
    for found in re.finditer(_ROW_OR_CELL % only, content):
        of_row, attributes, inner = found.groups()
        place = _PLACE.search(of_row or attributes or b"")  # Without one, a row or a cell follows the last.
        if of_row is not None:
            row, column = int(place[2]) - 1 if place else row + 1, -1
            continue
        row, column = (int(place[2]) - 1, _column(place[1])) if place else (row, column + 1)
        if not inner:
            continue
        value, result = _VALUE.search(inner), None
        if _FORMULA.search(inner):
            result = value[1] if value else b"empty text" if b't="str"' in attributes else b""
        if value or result == b"":
            style = _STYLE.search(attributes)
            yield _Cell((row, column), int(style[1]) if style else 0, found.span(), result)


def _binary_cells(content: bytes) -> Iterator[_Cell]:
    row = 0
    for kind, body, span in _records(content):
        if kind == _ROW:
            (row,) = struct.unpack_from("<I", body)
        elif kind in _FILLED:
            column, style = struct.unpack_from("<II", body)
            yield _Cell((row, column), style & 0xFFFFFF, span)


def _records(content: bytes) -> Iterator[tuple[int, bytes, tuple[int, int]]]:
    """The kind, body and span of each record of an xlsb part."""
    start = 0
    while start < len(content):
        kind, position = _varint(content, start)
        size, position = _varint(content, position)
        yield kind, content[position : position + size], (start, position + size)
        start = position + size


def _varint(content: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count in range(4):
        value |= (content[start + count] & 0x7F) << 7 * count
        if content[start + count] < 0x80:
            break
    return value, start + count + 1


def _wide_text(body: bytes, start: int) -> tuple[str, int]:
    end = start + 4 + 2 * max(struct.unpack_from("<i", body, start)[0], 0)
    return body[start + 4 : end].decode("utf-16-le"), end


def _without(content: bytes, cells: list[_Cell]) -> bytes:
    edges = [0, *(edge for cell in cells for edge in cell.span), len(content)]
    return b"".join(content[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


@cache
def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
