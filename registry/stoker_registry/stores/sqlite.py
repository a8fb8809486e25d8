"""A workspace's MLflow tables, read and written in SQL.

The rows are those that MLflow's client writes, which the tests check. Going to them directly saves the seconds that
importing MLflow takes, and makes a version with its runs, or an alias with its history, one transaction.
"""

import os
import re
import shutil
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stoker.runtime import StokerError
from stoker_registry.stores import base
from stoker_registry.stores.base import Entry, Fill, Run, Version
from stoker_registry.stores.layout import ARTIFACTS, artifact_root, transaction

# Every column of the tables used here. If a later MLflow changes one, its own client takes over.
_TABLES = {
    "experiment_tags": "key value experiment_id",
    "experiments": "experiment_id name artifact_location lifecycle_stage creation_time last_update_time workspace",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
    "metrics": "key value timestamp run_uuid step is_nan",
    "model_version_tags": "key value name version workspace",
    "model_versions": "name version creation_time last_updated_time description user_id current_stage source run_id "
    "status status_message run_link storage_location workspace",
    "params": "key value run_uuid",
    "registered_model_aliases": "alias version name workspace",
    "registered_model_tags": "key value name workspace",
    "registered_models": "name creation_time last_updated_time description workspace",
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time end_time source_version "
    "lifecycle_stage artifact_uri experiment_id deleted_time",
    "tags": "key value run_uuid",
}
_NAMED = "workspace = 'default' AND name = ?"
_KEPT = "current_stage != 'Deleted_Internal'"
_UNDER_ROOT = re.compile(r"\d+/[0-9a-f]{32}/artifacts(/model)?$")


def has_known_tables(database: sqlite3.Connection) -> bool:
    return all(
        {row[1] for row in database.execute(f"PRAGMA table_info({table})")} == set(columns.split())
        for table, columns in _TABLES.items()
    )


class SqliteStore:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder
        self.place = f"the workspace {folder}"

    def entries(self) -> list[Entry]:
        names = self._rows("SELECT name FROM registered_models WHERE workspace = 'default' ORDER BY name")
        return [entry for (name,) in names if (entry := self.entry(name))]

    def entry(self, name: str) -> Entry | None:
        with self._snapshot():
            if not self._rows(f"SELECT 1 FROM registered_models WHERE {_NAMED}", name):
                return None
            return Entry(
                name,
                self._rows(f"SELECT max(version) FROM model_versions WHERE {_NAMED} AND {_KEPT}", name)[0][0],
                dict(self._rows(f"SELECT alias, version FROM registered_model_aliases WHERE {_NAMED}", name)),
                dict(self._rows(f"SELECT key, value FROM registered_model_tags WHERE {_NAMED}", name)),
            )

    def versions(self, name: str) -> list[Version]:
        return self._versions(_NAMED, name)

    def version(self, name: str, number: int) -> Version | None:
        return next(iter(self._versions(f"{_NAMED} AND version = ?", name, number)), None)

    @contextmanager
    def model_file(self, version: Version, file: str) -> Iterator[Path]:
        yield self._path_of(version) / file

    def add_version(self, name: str, run: Run, fill: Fill) -> int:
        run_id, now = uuid.uuid4().hex, base.milliseconds()
        with transaction(self._database):
            experiment = self._experiment(name, now)
        folder = self._folder / ARTIFACTS / str(experiment) / run_id
        try:
            tags = fill(folder / "artifacts", run_id)
            _flush(folder)
            with transaction(self._database):
                self._add_run(run, run_id, experiment, now, {})
                for child in run.children:
                    self._add_run(child, uuid.uuid4().hex, experiment, now, {base.PARENT_TAG: run_id})
                return self._add_version(name, run_id, self._artifact_uri(experiment, run_id), tags.items(), now)
        except BaseException:
            with suppress(sqlite3.Error):  # An interrupt can arrive just after the commit.
                if not self._rows("SELECT 1 FROM runs WHERE run_uuid = ?", run_id):
                    shutil.rmtree(folder, ignore_errors=True)
            raise

    def attach(self, version: Version, file: Path) -> None:
        from stoker.write import replacing

        with replacing(self._path_of(version).parent / file.name) as temporary:
            shutil.copyfile(file, temporary)

    def move_alias(self, entry: Entry, alias: str, number: int, key: str, record: str) -> None:
        with transaction(self._database):
            base.require_unmoved(entry, self.entry(entry.name), alias)
            if self.version(entry.name, number) is None:
                raise StokerError(f"{entry.name}/{number} was deleted meanwhile. Choose another version.")
            self._put("registered_model_aliases", "name, alias, version", [(entry.name, alias, number)], "REPLACE")
            self._put("registered_model_tags", "name, key, value", [(entry.name, key, record)])

    def _versions(self, condition: str, *values: Any) -> list[Version]:
        with self._snapshot():
            tags: dict[int, dict[str, str]] = defaultdict(dict)
            for number, key, value in self._rows(
                f"SELECT version, key, value FROM model_version_tags WHERE {condition}", *values
            ):
                tags[number][key] = value
            rows = self._rows(
                "SELECT name, version, creation_time, coalesce(run_id, ''), coalesce(storage_location, source) "
                f"FROM model_versions WHERE {condition} AND {_KEPT} ORDER BY version",
                *values,
            )
        return [Version(name, number, at, run, location, tags[number]) for name, number, at, run, location in rows]

    def _path_of(self, version: Version) -> Path:
        """Always within this workspace, whatever folder the stored path begins with."""
        found = _UNDER_ROOT.search(version.location)
        if not found:
            raise StokerError(f"The files of {version} are outside {self.place}. Load it with MLflow.")
        return self._folder / ARTIFACTS / found[0]

    def _experiment(self, name: str, now: int) -> int:
        if found := self._rows(f"SELECT experiment_id FROM experiments WHERE {_NAMED}", name):
            self._rows(f"UPDATE experiments SET lifecycle_stage = 'active' WHERE {_NAMED}", name)
            return found[0][0]
        number = self._rows("SELECT coalesce(max(experiment_id), 0) + 1 FROM experiments")[0][0]
        self._put(
            "experiments",
            "experiment_id, name, artifact_location, lifecycle_stage, creation_time, last_update_time",
            [(number, name, f"{artifact_root(self._folder)}/{number}", "active", now, now)],
        )
        self._put("experiment_tags", "experiment_id, key, value", [(number, *t) for t in base.EXPERIMENT_TAGS.items()])
        return number

    def _add_run(self, run: Run, run_id: str, experiment: int, now: int, more_tags: dict[str, str]) -> None:
        times = (now - round(1000 * run.seconds), now)
        constants = ("UNKNOWN", "", "", "", "FINISHED", "active")
        self._put(
            "runs",
            "run_uuid, name, experiment_id, artifact_uri, user_id, start_time, end_time, "
            "source_type, source_name, entry_point_name, source_version, status, lifecycle_stage",
            [(run_id, run.name, experiment, self._artifact_uri(experiment, run_id), base.user(), *times, *constants)],
        )
        tags = {**run.tags, **more_tags, "mlflow.runName": run.name, "mlflow.user": base.user()}
        self._put("tags", "run_uuid, key, value", [(run_id, *tag) for tag in tags.items()])
        self._put("params", "run_uuid, key, value", [(run_id, *param) for param in run.params.items()])
        latest = {metric[0]: metric for metric in run.metrics}.values()
        for table, metrics in (("metrics", run.metrics), ("latest_metrics", latest)):
            self._put(table, "run_uuid, key, value, step, timestamp, is_nan", [(run_id, *m, now, 0) for m in metrics])

    def _add_version(self, name: str, run_id: str, artifacts: str, tags: Iterable[tuple[str, str]], now: int) -> int:
        self._put("registered_models", "name, creation_time", [(name, now)], "INSERT OR IGNORE")
        self._rows(f"UPDATE registered_models SET last_updated_time = ? WHERE {_NAMED}", now, name)
        # Deleted versions count, so that a number is never given twice.
        number = self._rows(f"SELECT coalesce(max(version), 0) + 1 FROM model_versions WHERE {_NAMED}", name)[0][0]
        source = f"{artifacts}/{base.MODEL_FOLDER}"
        self._put(
            "model_versions",
            "name, version, creation_time, last_updated_time, current_stage, status, run_id, source, storage_location",
            [(name, number, now, now, "None", "READY", run_id, source, source)],
        )
        self._put("model_version_tags", "name, version, key, value", [(name, number, *tag) for tag in tags])
        return number

    def _artifact_uri(self, experiment: int, run_id: str) -> str:
        return f"{artifact_root(self._folder)}/{experiment}/{run_id}/artifacts"

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        """Several queries see one state of the database."""
        self._database.execute("SAVEPOINT reading")
        yield
        self._database.execute("RELEASE reading")

    def _rows(self, query: str, *values: Any) -> list[Any]:
        return self._database.execute(query, values).fetchall()

    def _put(self, table: str, columns: str, rows: Sequence[Sequence[Any]], verb: str = "INSERT") -> None:
        marks = ", ".join("?" * len(columns.split(",")))
        self._database.executemany(f"{verb} INTO {table} ({columns}) VALUES ({marks})", rows)


def _flush(folder: Path) -> None:
    """Put the files on the disk before the database promises them."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        if path.is_file() or os.name == "posix":  # Windows cannot open a folder, and need not.
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
