"""The `Registry` protocol, on MLflow."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from stoker.declare.registry import Move, Version
from stoker.model import Model
from stoker.runtime import Predictor, StokerError
from stoker_registry import registrar
from stoker_registry.store import client, database, history, layout, servers, workspaces
from stoker_registry.store.connection import RUNS, VERSIONS, location, open_for_writing, open_store, workspace_errors
from stoker_registry.store.examples import check_examples
from stoker_registry.store.records import CHECKSUM_TAG, SUMMARY_TAG, ModelRecord, VersionRecord
from stoker_registry.store.settings import import_mlflow, quiet_database_log


class MlflowRegistry:
    """Holds no state, so it follows the environment and any thread may use it. `Registry` documents its methods."""

    def prepare(self, name: str) -> None:
        client.check_name(name)
        places = {location(RUNS), location(VERSIONS)}
        for folder in (place for place in places if isinstance(place, Path)):
            with workspace_errors(folder):
                workspaces.check_writing(folder)
        if any(isinstance(place, str) for place in places):
            registrar.call(_try_rights, name)

    def warm_up(self, executor: Executor) -> None:
        registrar.executor = executor
        executor.submit(_warm_up)

    def register(self, predictor: Predictor, name: str) -> int:
        client.check_name(name)
        return registrar.call(_register, Model.of(predictor), name)

    def resolve(self, reference: str) -> tuple[str, int]:
        with open_store() as store:
            return store.resolve(reference)

    def fetch(self, name: str, version: int) -> Predictor:
        with _checked_file(name, version) as path:
            return Predictor.load(path)

    def attach(self, name: str, version: int, file: Path) -> None:
        self.resolve(f"{name}/{version}")  # Opening for writing would create a workspace.
        registrar.call(_attach, name, version, file)

    def attachments(self, name: str, version: int, pattern: str) -> dict[str, bytes]:
        with open_store() as store:
            return store.attachments(store.version(name, version), pattern)

    def versions(self, name: str | None = None) -> list[Version]:
        with open_store() as store:
            if name is not None:
                model = store.model(name)
                return [_listed(model, each) for each in store.records.versions(name)]
            return [
                _listed(model, store.version(model.name, number))
                for model in store.records.models()
                for number in {model.newest, *model.aliases.values()}
            ]

    def history(self, name: str) -> list[Move]:
        with open_store() as store:
            return history.read_moves(store.model(name))

    def move_alias(self, name: str, move: Move) -> None:
        with open_store(write=True) as store:
            history.write_move(store, store.model(name), move)
            _protect_quietly(store, name)

    def verify(self, name: str, version: int) -> Predictor:
        predictor = self.fetch(name, version)
        with open_store() as store, store.model_file(store.version(name, version), client.EXAMPLES_FILE) as path:
            check_examples(predictor, path, f"{name}/{version}")
        return predictor

    def copy_file(self, name: str, version: int, destination: Path) -> None:
        with _checked_file(name, version) as path:
            content = path.read_bytes()
        destination.write_bytes(content)  # Outside the block, or a fault here would be blamed on the registry.


def repair() -> str:
    """Put lost versions back into a workspace's database. On a server, protect those of 0.1.0 from `mlflow gc`.

    Returns:
        A sentence that says how things stand now.

    Raises:
        StokerError: There is no workspace, or it cannot be written.
    """
    if isinstance(where := location(), str):
        with open_store(write=True) as store:
            count = sum(servers.protect_old_versions(store, model.name) for model in store.records.models())
            return f"Versions newly protected from `mlflow gc` in {store.place}: {count}."
    with workspace_errors(where):
        if not layout.check(where):
            raise StokerError(f"There is no workspace at {where}. Set STOKER_HOME to your workspace.")
        workspaces.repair(where)
        count = sum(map(len, workspaces.read(where).version_records.values()))
    return f"The workspace {where} is in order. Versions in it: {count}. See: stoker models"


def _warm_up() -> None:
    with suppress(Exception), quiet_database_log():  # `register` meets the same fault, and reports it.
        import_mlflow(sql=isinstance(where := location(), Path))
        import stoker_registry.store.registration  # noqa: F401

        if isinstance(where, Path):
            if database.is_empty(where):
                database.new_tables()
            if (where / layout.STAMP).exists():  # A command that fails before `prepare` makes no workspace.
                with open_store(write=True):
                    pass


def _try_rights(name: str) -> None:
    from stoker_registry.store.registration import file_keeper

    with open_for_writing() as (registry, tracking):
        if not registry.folder:
            servers.try_model(registry, name)
            if registry is not tracking and file_keeper(registry, tracking) is registry:
                servers.try_experiment(registry, name)
        if not tracking.folder:
            servers.try_experiment(tracking, name)


def _register(model: Model, name: str) -> int:
    from stoker_registry.store.registration import add_version

    with open_for_writing() as (registry, tracking):
        number = add_version(registry, tracking, model, name)
        _protect_quietly(registry, name)
        return number


def _attach(name: str, version: int, file: Path) -> None:
    from stoker_registry.store.registration import attach_file

    with open_for_writing() as (registry, tracking):
        attach_file(registry, tracking, name, version, file)


def _protect_quietly(store: client.Store, name: str) -> None:
    if not store.folder:
        with suppress(Exception):  # The job that was asked for is done. `repair` reports what goes wrong here.
            servers.protect_old_versions(store, name)


def _listed(model: ModelRecord, version: VersionRecord) -> Version:
    # MLflow's search for versions leaves their aliases out; the registered model has them.
    aliases = [alias for alias, number in model.aliases.items() if number == version.number]
    registered = datetime.fromtimestamp(version.registered / 1000, UTC).isoformat(timespec="seconds")
    summary = json.loads(version.tags.get(SUMMARY_TAG, "{}"))
    return Version(model.name, version.number, aliases, registered, summary, version.run_id)


@contextmanager
def _checked_file(name: str, number: int) -> Iterator[Path]:
    """A version's `.stoker` file, if it is byte for byte the one that was registered."""
    with open_store() as store:
        version = store.version(name, number)
        if not (checksum := version.tags.get(CHECKSUM_TAG)):
            raise StokerError(f"{name}/{number} was not registered by Stoker. Load it with MLflow, or name another.")
        with store.model_file(version, client.MODEL_FILE) as path:
            if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                raise StokerError(
                    f"The file of {name}/{number} in {store.place} is {'damaged' if path.exists() else 'missing'} "
                    f"({path if store.folder else version.source}). "
                    "Restore it from a copy, or use another version."
                )
            yield path
