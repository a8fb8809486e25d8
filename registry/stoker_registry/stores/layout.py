"""A workspace's folder: its stamp, the birth of its database, and finding itself again after a move."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stoker.runtime import StokerError
from stoker_registry.stores import schema
from stoker_registry.stores.base import milliseconds

LAYOUT = 1
STAMP = "layout.json"
DATABASE = "mlflow.db"
ARTIFACTS = "artifacts"

_ROOT_TAG = "stoker.artifact_root"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("runs", "artifact_uri"),
)
_READERS_WAIT_MS, _WRITERS_WAIT_MS = 3_000, 60_000


def artifact_root(folder: Path) -> str:
    return (folder.resolve() / ARTIFACTS).as_uri()


@contextmanager
def open_database(folder: Path, *, create: bool) -> Iterator[sqlite3.Connection]:
    """The workspace's database. Where there is none and `create` is false, an empty one in memory stands in."""
    try:
        _check_stamp(folder, create)
        if create or (folder / DATABASE).exists():
            with closing(_connect(f"{(folder / DATABASE).as_uri()}?mode={'rwc' if create else 'rw'}")) as database:
                _wait_up_to(database, _WRITERS_WAIT_MS if create else _READERS_WAIT_MS)
                if create and _is_empty(database):
                    _create_tables(database, schema.script())
                if not _is_empty(database):
                    _settle(database, artifact_root(folder), create)
                    database.execute("PRAGMA foreign_keys = ON")
                    yield database
                    return
        with closing(_connect(":memory:")) as database:
            _create_tables(database, schema.snapshot())
            yield database
    except (OSError, sqlite3.Error) as error:
        raise _explained(error, folder) from error


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    _wait_up_to(database, _WRITERS_WAIT_MS)
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def _connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, uri=True, isolation_level=None)


def _wait_up_to(database: sqlite3.Connection, wait_ms: int) -> None:
    database.execute(f"PRAGMA busy_timeout = {wait_ms}")


def _check_stamp(folder: Path, create: bool) -> None:
    stamp = folder / STAMP
    if stamp.exists():
        try:
            found = int(json.loads(stamp.read_bytes())["layout"])
        except (LookupError, TypeError, ValueError) as error:
            raise StokerError(f"{stamp} is damaged. Restore it from a copy of the workspace, or delete it.") from error
        if found > LAYOUT:
            raise StokerError(
                f"The workspace {folder} has layout {found}, and this Stoker reads up to {LAYOUT}. Upgrade Stoker."
            )
    elif create:
        from stoker.write import replacing

        folder.mkdir(parents=True, exist_ok=True)
        with replacing(stamp) as temporary:
            temporary.write_text(json.dumps({"layout": LAYOUT}) + "\n")


def _is_empty(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create_tables(database: sqlite3.Connection, script: str) -> None:
    """In one transaction, so that neither a kill nor a second process can meet half of the tables."""
    try:
        database.executescript(f"BEGIN IMMEDIATE;\n{script}\nCOMMIT;")
    except sqlite3.OperationalError:
        database.rollback()
        if _is_empty(database):
            raise


def _settle(database: sqlite3.Connection, root: str, must_write: bool) -> None:
    """MLflow stores absolute paths. Point them at this folder, if they were written in another."""
    if _stored_root(database) == root:
        return
    # Stoker itself reads by relative paths, so a workspace that cannot be written is still of use.
    with suppress(*(() if must_write else (sqlite3.OperationalError,))), transaction(database):
        if old := _stored_root(database):
            for table, column in _PATH_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{root}/"},
                )
        database.execute(
            "INSERT OR IGNORE INTO experiments "
            "(experiment_id, name, artifact_location, lifecycle_stage, creation_time, last_update_time) "
            "VALUES (0, 'Default', :location, 'active', :now, :now)",
            {"location": f"{root}/0", "now": milliseconds()},
        )
        database.execute("REPLACE INTO experiment_tags (experiment_id, key, value) VALUES (0, ?, ?)", (_ROOT_TAG, root))


def _stored_root(database: sqlite3.Connection) -> str | None:
    row = database.execute("SELECT value FROM experiment_tags WHERE experiment_id = 0 AND key = ?", [_ROOT_TAG])
    return next((value for (value,) in row.fetchall()), None)


def _explained(error: Exception, folder: Path) -> StokerError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return StokerError(
            f"{folder / DATABASE} is damaged ({error}). Restore it from a copy, or move it away and `stoker register` "
            f"the model.stoker files under {folder / ARTIFACTS}."
        )
    if code.startswith("SQLITE_BUSY"):
        return StokerError(f"Another program is holding {folder / DATABASE}. Close it, and try again.")
    return StokerError(
        f"Cannot use the workspace {folder}: {getattr(error, 'strerror', None) or error}. "
        "Check its free space and permissions, or set STOKER_HOME to another folder."
    )
