"""Workbooks: xlsx, xlsm, xlsb, xls and ods.

A formula is read by its saved result, and a percentage as it is shown. A cell that is merged down several rows counts
in each, and hidden rows are read like any others. Without `--sheet`, the first visible sheet with two columns of
numbers is read. Stray cells over 1,000 rows or 100 columns from the table are left out and named, if the sheet would
otherwise span over 200,000 cells.
"""

import datetime
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from stoker.read.grid import Grid
from stoker.read.limits import check_limit
from stoker.read.workbook.excel import ExcelBook
from stoker.read.workbook.ods import OdsBook
from stoker.read.workbook.sheet import Percent, Sheet, report_strays
from stoker.runtime import StokerError

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, struct.error)


class _Format(Protocol):
    shown: dict[str, bool]
    """By name, whether each sheet is visible."""

    def sheet(self, name: str) -> Sheet: ...


class Workbook:
    """The workbook in the bytes `raw` of the file `source`. Raises `StokerError` if it is damaged or locked."""

    def __init__(self, raw: bytes, source: str) -> None:
        self.source = source
        with self._reading():
            self._book = _open(raw, source)
        self.names = list(self._book.shown)
        self.visible = [name for name, shown in self._book.shown.items() if shown]

    def grid(self, name: str) -> Grid:
        """The cells of the sheet `name`. Raises `StokerError` if it is damaged or past a limit."""
        with self._reading():
            sheet = self._book.sheet(name)
        rows = sheet.rows
        # A merged cell's value belongs to each of its rows. Only a heading's belongs to each of its columns.
        for (top, left), (bottom, _) in sheet.merged:
            for below in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
                below[left] = rows[top][left]
        columns = list(zip(*rows, strict=True))
        native = np.array([[type(cell) is not str for cell in cells] for cells in columns])
        texts = [_as_text(cells) for cells in columns]
        findings = report_strays(sheet.strays)
        return Grid(self.source, texts, native, sheet.merged, uncalculated=sheet.uncalculated, findings=findings)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except StokerError:
            raise
        except (calamine.PasswordError, PermissionError) as error:
            raise StokerError(f"{self.source} is locked with a password. Save a copy without one.") from error
        except (*_DAMAGE, LookupError, ValueError, OverflowError) as error:
            raise StokerError(
                f"{self.source} is damaged, or is not a workbook ({error}). Open it, and save it again as xlsx or CSV."
            ) from error


def _open(raw: bytes, source: str) -> _Format:
    if not raw.startswith(b"PK"):
        from stoker.read.workbook.xls import XlsBook

        if _ENCRYPTED in raw:  # A locked xlsx is kept in the container of an xls.
            raise PermissionError
        return XlsBook(raw, source)
    archive = zipfile.ZipFile(io.BytesIO(raw))
    check_limit(f"Unpacked, {source}", sum(part.file_size for part in archive.infolist()) / 1e6, "MB")
    return OdsBook(archive, source) if "content.xml" in archive.namelist() else ExcelBook(raw, archive, source)


def _as_text(cells: tuple[Any, ...]) -> pa.Array:
    return pa.array([repr(c).removesuffix(".0") if type(c) is float else _spell(c) for c in cells], pa.string())


def _spell(cell: Any) -> str | None:
    if isinstance(cell, Percent):
        return f"{cell * 100:.15g}%"
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):  # With its units, so that it is not taken for a time of day.
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f} h {minutes % 60:.0f} min {seconds:g} s"
    return str(cell) or None
