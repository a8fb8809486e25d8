"""The rule for replacing a file: Stoker may replace its own output, and nothing that a user made or changed.

The checksum of each output is recorded in one small database in the user's home. A file that has no record there was
written by someone else, by release 0.1.0 or on another machine, and is judged by its content.

Such a file is replaced if it is a Stoker model, report, export or map, if it holds predictions with no added column, or
if the new file has all its rows. On Linux the database is `~/.local/state/stoker/outputs.db`.
"""

import csv
import hashlib
import io
import os
import re
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

_MOST_RECORDS = 20_000
_NO_RECORDS = (OSError, RuntimeError, sqlite3.Error)
_MOST_COMPARED_BYTES = 2**24
_SIGNATURE = re.compile(
    rb"(?s)<!doctype html>.*<title>[^<]*Stoker report</title>"
    rb"|[#%] [^\n]*: point predictions for rows with no gaps"
    rb"|\x08.\x12\x06stoker"  # ONNX, by its producer's name.
    rb"|ENVI.*Predicted by Stoker"
    rb"|(?:\xef\xbb\xbf)?file,title,caption\r?\n"
)
_NEVER_SAVED_BY_HAND = b"<dc:creator></dc:creator><cp:lastModifiedBy></cp:lastModifiedBy>"
_TEMPLATE_SHEETS = ("Data", "Guide")
_RESULT_COLUMN = "in_domain"


def record(path: Path, content: Path) -> None:
    """Note that Stoker writes the file `content` to `path`. With no writable home, nothing is noted."""
    with suppress(*_NO_RECORDS), _records() as records:
        records.execute("INSERT OR REPLACE INTO outputs VALUES (?, ?)", (_checksum(content), _key(path)))
        records.execute(
            "DELETE FROM outputs WHERE rowid <= (SELECT rowid FROM outputs ORDER BY rowid DESC LIMIT 1 OFFSET ?)",
            (_MOST_RECORDS,),
        )


def objection(path: Path, new: Path | None = None) -> str:
    """Why the file at `path` must not be replaced, by the file `new` if that is known. Empty if it may be."""
    if not path.is_file() or not path.stat().st_size or _is_model(path):
        return ""
    checksum = _checksum(path)
    if _is_recorded("checksum", checksum) or (new and checksum == _checksum(new)):
        return ""
    if _is_recorded("path", _key(path)):
        return "has been changed since Stoker wrote it"
    if _is_signed(path) or (new and _is_superseded(path, new)):
        return ""
    return "exists, and may hold your own data"


def is_unrecorded_output(path: Path) -> bool:
    """Whether `path` is Stoker's by its content alone. Such a file vouches for those that were written with it."""
    return os.access(path, os.R_OK) and path.is_file() and _is_signed(path) and not _is_recorded("path", _key(path))


@contextmanager
def _records() -> Iterator[sqlite3.Connection]:
    from platformdirs import user_state_path

    file = user_state_path("stoker", appauthor=False, ensure_exists=True) / "outputs.db"
    with closing(sqlite3.connect(file)) as records, records:
        records.execute("CREATE TABLE IF NOT EXISTS outputs (checksum, path, UNIQUE (checksum, path))")
        yield records


def _is_recorded(column: str, value: bytes) -> bool:
    with suppress(*_NO_RECORDS), _records() as records:
        return bool(records.execute(f"SELECT 1 FROM outputs WHERE {column} = ?", (value,)).fetchone())
    return False


def _key(path: Path) -> bytes:
    return hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).digest()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _part(path: Path, name: str) -> bytes:
    """The start of one member of a zip file; empty if there is none."""
    with suppress(Exception), zipfile.ZipFile(path) as archive, archive.open(name) as member:
        return member.read(_MOST_COMPARED_BYTES)
    return b""


def _is_model(path: Path) -> bool:
    """A model file has checksums of its own, so no user has edited it."""
    return b'"model.json"' in _part(path, "manifest.json")


def _is_signed(path: Path) -> bool:
    """Whether this is a report, an export, or the index of a folder of maps or figures."""
    if _NEVER_SAVED_BY_HAND in _part(path, "docProps/core.xml"):
        return b"<t>Stoker model " in _part(path, "xl/sharedStrings.xml")
    return bool(_SIGNATURE.match(_head(path, 4096)))


def _is_superseded(old: Path, new: Path) -> bool:
    """Whether `new` has every row of `old`, or `old` is a blank template, or predictions with no added column."""
    with suppress(Exception):  # A file that cannot be read as Stoker's is not Stoker's.
        before, after = _rows(old), _rows(new)
        if len(before) == 1 and before[0][-2:] == _TEMPLATE_SHEETS:
            return True
        if _RESULT_COLUMN in before[0]:
            return set(before[0]) <= set(after[0])
        return old.stat().st_size <= _MOST_COMPARED_BYTES and set(before) <= set(after)
    return False


def _rows(path: Path) -> list[tuple[Any, ...]]:
    """A table's rows. In a workbook they are the first sheet's, and each ends with the names of all sheets."""
    head = _head(path, _MOST_COMPARED_BYTES)
    if head.startswith(b"PAR1"):
        import pyarrow.parquet as pq

        table = pq.read_table(path)
        return [tuple(table.column_names), *zip(*table.to_pydict().values(), strict=True)]
    if head.startswith(b"PK"):
        from python_calamine import CalamineWorkbook

        if _NEVER_SAVED_BY_HAND not in _part(path, "docProps/core.xml"):
            return []
        with CalamineWorkbook.from_path(path) as book:
            sheet = book.get_sheet_by_index(0, load_merged_cells=False)
            return [(*row, *book.sheet_names) for row in sheet.iter_rows()]
    text = io.StringIO(head.decode("utf-8-sig", "surrogateescape"), newline="")
    return list(map(tuple, csv.reader(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")))
