"""A workspace's `mlflow.db` as a file: telling whether it has changed, and changing it whole or not at all."""

import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from stoker.runtime import StokerError
from stoker.write import replacing
from stoker_registry.store.layout import DATABASE, artifact_root, flush, sqlite_address
from stoker_registry.store.settings import import_mlflow

_BUSY_SECONDS = 5.0
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT keeps a file's time to two seconds.


class Serial(NamedTuple):
    """Which workspace a database belongs to, and how many changes Stoker has seen in it. SQLite's header holds both."""

    workspace: int
    changes: int


NO_SERIAL = Serial(0, 0)


def connect(folder: Path, mode: str = "rw") -> closing[sqlite3.Connection]:
    address = f"{(folder / DATABASE).as_uri()}?mode={mode}"
    return closing(sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS))


def is_empty(folder: Path) -> bool:
    """Whether the database is missing or has no tables."""
    if not (folder / DATABASE).exists():
        return True
    with connect(folder) as database:
        return not database.execute("PRAGMA schema_version").fetchone()[0]


def read_serial(folder: Path) -> Serial:
    if is_empty(folder):
        return NO_SERIAL
    with connect(folder) as database:
        return Serial(*(database.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version")))


def write_serial(folder: Path, serial: Serial) -> None:
    with connect(folder) as database:
        database.executescript(
            f"BEGIN; PRAGMA application_id = {serial.workspace:d}; PRAGMA user_version = {serial.changes:d}; COMMIT"
        )


def state(folder: Path) -> str | None:
    """A text that changes with any write, replacement or move of the database; None where that cannot be promised."""
    try:
        status = (folder / DATABASE).stat()
    except FileNotFoundError:
        return None
    # A second write within one tick of the disk's clock leaves the file's time as it is, and so does one to the log.
    if status.st_mtime_ns > time.time_ns() - _COARSEST_CLOCK_NS or (folder / f"{DATABASE}-wal").exists():
        return None
    return f"{artifact_root(folder)} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def settled_state(folder: Path) -> str | None:
    """`state`, after setting the time of a database that was just written back by one tick."""
    if state(folder) is None:
        with suppress(PermissionError):  # Only its owner may.
            earlier = time.time_ns() - _COARSEST_CLOCK_NS
            os.utime(folder / DATABASE, ns=(earlier, earlier))
    return state(folder)


@contextmanager
def client_of(address: str) -> Iterator[Any]:
    """MLflow's client for a SQLite database, whose connections end with the block."""
    mlflow = import_mlflow(sql=True)
    from stoker_registry.store.engines import closing_address

    with closing_address(address) as watched:
        yield mlflow.MlflowClient(watched, watched)


@contextmanager
def rewriting(folder: Path, occasion: str) -> Iterator[str]:
    """The address of a copy in memory, which is written back as one transaction. The old database is kept beside it."""
    name = f"file:stoker-{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory, connect(folder, "rwc") as database:
        if not is_empty(folder):
            database.backup(memory)
            with replacing(folder / f"{DATABASE}.before-{occasion}", overwrite=True) as temporary:
                temporary.write_bytes(memory.serialize())
                flush(temporary)
        yield f"sqlite:///{name}&uri=true"
        memory.backup(database)


def upgrade(folder: Path) -> None:
    """Give the database the installed MLflow's tables, through a copy: the migrations are not one transaction."""
    revision = "" if is_empty(folder) else _revision(folder)
    if revision and revision == _revisions()[0]:
        return
    if revision and revision not in _revisions():
        raise StokerError(f"{folder / DATABASE} was written by a later MLflow. Run: pip install --upgrade mlflow")
    import_mlflow(sql=True)
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    from stoker_registry.store.engines import closing_address

    with rewriting(folder, revision or "mlflow") as copy, closing_address(copy) as address:
        if revision:
            _migrate(address)
        else:
            with closing(sqlite3.connect(":memory:")) as tables, _connect_to(copy) as memory:
                tables.deserialize(new_tables())
                tables.backup(memory)
        SqlAlchemyStore(address, artifact_root(folder))  # The client would put `Default` under the current directory.


def _connect_to(address: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(address.removeprefix("sqlite:///"), uri=True))


def _migrate(address: str) -> None:
    import_mlflow(sql=True)
    from mlflow.db import commands

    commands(["upgrade", address], standalone_mode=False)


@cache
def new_tables() -> bytes:
    """An empty database of MLflow's. Making one takes a second."""
    from stoker_registry.store.engines import closing_address

    address = f"sqlite:///file:stoker-{uuid.uuid4().hex}?mode=memory&cache=shared&uri=true"
    with _connect_to(address) as memory, closing_address(address) as watched:
        _migrate(watched)
        return memory.serialize()


def _revision(folder: Path) -> str:
    """That of the last of MLflow's migrations that the database has had."""
    import_mlflow(sql=True)
    from alembic.migration import MigrationContext
    from sqlalchemy import NullPool, create_engine

    engine = create_engine(sqlite_address(folder), poolclass=NullPool, connect_args={"timeout": _BUSY_SECONDS})
    with engine.connect() as connection:
        return MigrationContext.configure(connection).get_current_revision() or ""


@cache
def _revisions() -> list[str]:
    """The installed MLflow's migrations, the latest first."""
    migrations = Path(import_mlflow(sql=True).__path__[0], "store", "db_migrations")
    from alembic.script import ScriptDirectory

    return [script.revision for script in ScriptDirectory(migrations).walk_revisions()]
