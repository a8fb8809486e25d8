"""A workspace's folder: its layout number, its lock, and where each thing lies in it.

`mlflow.db` holds the runs, versions and aliases, and `registry.json` a copy of the last two. `artifacts/runs/` and
`artifacts/versions/` hold their files; a deleted version's stay. `journals/` has the Optuna studies, and
`unregistered/` the finished models that the registry could not take. `layout.json` has the layout's number, and a newer
one is refused. `lock` is held while Stoker writes.
"""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from stoker.runtime import StokerError
from stoker.write import replacing

LAYOUT = 2
STAMP = "layout.json"
DATABASE = "mlflow.db"
ARTIFACTS = "artifacts"
VERSIONS = "versions"  # Under the artifacts, but in no run or experiment, so `mlflow gc` never reaches it.
HOW_TO_REPAIR = "Put the right file back, or run `stoker repair` to enter the stored versions in it again."

OWN_FILES = re.compile(rf"(?P<root>file:.*/{ARTIFACTS})/(?P<inside>\w+/[0-9a-f]{{32}}(/artifacts(/model)?)?)")
_LOCK_SECONDS = 300.0


def check(folder: Path) -> int:
    """Refuse a workspace that is newer or on a network share. Returns its layout, or 0 if it has none yet."""
    refuse_network_share(folder.resolve())
    stamp = folder / STAMP
    if not stamp.exists():
        return 0
    try:
        found = int(json.loads(stamp.read_bytes())["layout"])
    except (LookupError, TypeError, ValueError) as error:
        raise StokerError(f"{stamp} is damaged. Restore it from a copy of the workspace.") from error
    if found > LAYOUT:
        raise StokerError(
            f"The workspace {folder} has layout {found}, and this Stoker reads up to {LAYOUT}. Upgrade Stoker."
        )
    return found


def refuse_network_share(folder: PurePath) -> None:
    """MLflow takes no UNC path for its files, and SQLite's locks are not reliable there."""
    if re.match(r"\\\\(?![?.]\\[A-Za-z]:)", folder.drive):
        raise StokerError(
            f"The workspace {folder} is on a network share, where MLflow cannot keep it. Set STOKER_HOME to a folder "
            "on a local disk, or share models through an MLflow server with MLFLOW_TRACKING_URI."
        )


def write_stamp(folder: Path) -> None:
    """Mark the workspace as having this release's layout."""
    if check(folder) < LAYOUT:
        with replacing(folder / STAMP, overwrite=True) as temporary:
            temporary.write_text(json.dumps({"layout": LAYOUT}) + "\n")
            flush(temporary)


def is_writable(folder: Path) -> bool:
    """Whether this user may write everything that a registration does."""
    entries = ("", DATABASE, "lock", ARTIFACTS, f"{ARTIFACTS}/runs", f"{ARTIFACTS}/{VERSIONS}")
    return all(os.access(folder / entry, os.W_OK) for entry in entries if (folder / entry).exists())


def lock(folder: Path) -> Any:
    """One Stoker at a time writes to a workspace. The system frees the lock if its holder dies."""
    from filelock import FileLock

    return FileLock(folder / "lock", timeout=_LOCK_SECONDS)


def artifact_root(folder: Path) -> str:
    return (folder.resolve() / ARTIFACTS).as_uri()


def local_folder(folder: Path, address: str) -> Path | None:
    """Where the workspace has a run's or a version's files, even if `address` is from before it was moved."""
    found = OWN_FILES.fullmatch(address)
    return folder / ARTIFACTS / found["inside"] if found else None


def keep_files(folder: Path, files: Path, run_id: str) -> str:
    """Give the version from a run its own copy of `files`, whole or not at all, and return the copy's address."""
    target = folder / ARTIFACTS / VERSIONS / run_id
    if not target.exists():
        partial = target.with_name(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            shutil.copytree(files, partial)
            flush(*partial.rglob("*"), partial)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        flush(target.parent)
    return f"{artifact_root(folder)}/{VERSIONS}/{run_id}"


def stored_models(folder: Path) -> dict[str, Path]:
    """Each logged model's folder, by the id of the run that made it."""
    in_runs = {file.parents[2].name: file.parent for file in folder.glob(f"{ARTIFACTS}/runs/*/artifacts/model/MLmodel")}
    return in_runs | {file.parent.name: file.parent for file in folder.glob(f"{ARTIFACTS}/{VERSIONS}/[!.]*/MLmodel")}


def flush(*paths: Path) -> None:
    """Put files and folders on the disk before anything refers to them."""
    for path in paths:
        if os.name == "posix" or path.is_file():  # Windows cannot open a folder, and need not.
            descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def sqlite_address(folder: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(folder / DATABASE)).render_as_string()


@contextmanager
def plain_errors(folder: Path) -> Iterator[None]:
    """Turn a fault of the disk or the database, however MLflow has wrapped it, into a `StokerError`."""
    try:
        yield
    except StokerError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OSError | sqlite3.Error):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        code = getattr(cause, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            message = f"{folder / DATABASE} is damaged ({cause}). {HOW_TO_REPAIR}"
        elif code.startswith("SQLITE_BUSY") or isinstance(cause, TimeoutError):
            message = f"Another program is holding {folder / DATABASE}. Let it finish or close it, and try again."
        else:
            message = (
                f"Cannot use the workspace {folder}: {getattr(cause, 'strerror', None) or cause}. "
                "Check its free space and permissions, or set STOKER_HOME to another folder."
            )
        raise StokerError(message) from error
