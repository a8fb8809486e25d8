"""MLflow's own client: for a team's server, and for any database that the SQL route does not know."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import Any

from stoker.runtime import StokerError
from stoker_registry.stores import base, layout
from stoker_registry.stores.addresses import check_address, is_server, without_secrets
from stoker_registry.stores.base import Entry, Fill, Run, Version

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}
# By default MLflow tries a dead server for four minutes, and a silent one for longer.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_PROBE_SECONDS = 3
_PARAMS_AND_TAGS_PER_BATCH, _METRICS_PER_BATCH = 50, 900


def import_mlflow() -> ModuleType:
    """MLflow reads these settings from the environment only, and the first as it is imported."""
    os.environ.update(NO_TELEMETRY)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    import mlflow

    return mlflow


def sqlite_address(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def migrate(file: Path) -> None:
    """Bring a database, which may be empty, to the installed MLflow's tables."""
    import_mlflow()
    from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine

    engine = create_sqlalchemy_engine(sqlite_address(file))
    logger = logging.getLogger("mlflow.store.db.utils")
    logger.disabled = True
    try:
        _initialize_tables(engine)
    finally:
        logger.disabled = False
        engine.dispose()


@contextmanager
def open_client(where: Path | str) -> Iterator["ClientStore"]:
    if isinstance(where, Path):
        address, place = sqlite_address(where / layout.DATABASE), f"the workspace {where}"
    else:
        check_address(where)
        address, place = where, f"the MLflow server {without_secrets(where, where)}"
        if is_server(address):
            _probe(address, place)
    try:
        client = import_mlflow().MlflowClient(address, address)
        yield ClientStore(client, place, layout.artifact_root(where) if isinstance(where, Path) else None)
    except StokerError:
        raise
    except Exception as error:  # Each kind of store has errors of its own, and any of them may quote the address.
        reason = " ".join(without_secrets(str(error), address).split())[:400].rstrip(".")
        remedy = (
            "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            if getattr(error, "error_code", "") in ("UNAUTHENTICATED", "PERMISSION_DENIED")
            else "Check MLFLOW_TRACKING_URI and the server's log."
        )
        raise StokerError(f"MLflow failed in {place}: {reason}. {remedy}") from None


def _probe(address: str, place: str) -> None:
    import requests

    try:
        with suppress(requests.exceptions.SSLError):  # It answered, and certificates are MLflow's to judge.
            if requests.get(f"{address.rstrip('/')}/health", timeout=_PROBE_SECONDS).status_code >= 500:
                raise requests.RequestException
    except requests.RequestException:
        raise StokerError(
            f"Cannot reach {place}. Start it, or unset MLFLOW_TRACKING_URI to use the workspace."
        ) from None


class ClientStore:
    def __init__(self, client: Any, place: str, artifact_root: str | None) -> None:
        self._client, self.place, self._artifact_root = client, place, artifact_root

    def entries(self) -> list[Entry]:
        return sorted(map(_entry, _all_pages(self._client.search_registered_models)), key=lambda entry: entry.name)

    def entry(self, name: str) -> Entry | None:
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            return _entry(self._client.get_registered_model(name))
        return None

    def versions(self, name: str) -> list[Version]:
        found = _all_pages(self._client.search_model_versions, f'name = "{name}"')
        return sorted(map(_version, found), key=lambda version: version.number)

    def version(self, name: str, number: int) -> Version | None:
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            return _version(self._client.get_model_version(name, str(number)))
        return None

    @contextmanager
    def model_file(self, version: Version, file: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(self._client.download_artifacts(version.run_id, f"{base.MODEL_FOLDER}/{file}", folder))

    def add_version(self, name: str, run: Run, fill: Fill) -> int:
        client, experiment, now = self._client, self._experiment(name), base.milliseconds()
        info = self._start(run, experiment, now, {})
        try:
            for child in run.children:
                child_id = self._start(child, experiment, now, {base.PARENT_TAG: info.run_id}).run_id
                self._finish(child_id, "FINISHED", now)
            with tempfile.TemporaryDirectory() as folder:
                tags = fill(Path(folder), info.run_id)
                client.log_artifacts(info.run_id, folder)
            with _unless("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(name)
            self._finish(info.run_id, "FINISHED", now)
        except Exception:
            with suppress(Exception):
                self._finish(info.run_id, "FAILED", now)
            raise
        source = f"{info.artifact_uri}/{base.MODEL_FOLDER}"
        return int(client.create_model_version(name, source, info.run_id, dict(tags), await_creation_for=0).version)

    def attach(self, version: Version, file: Path) -> None:
        self._client.log_artifact(version.run_id, str(file))

    def move_alias(self, entry: Entry, alias: str, number: int, key: str, record: str) -> None:
        # MLflow's interface has no transactions, so the record is written first, and confirmed afterwards.
        base.require_unmoved(entry, self.entry(entry.name), alias)
        self._client.set_registered_model_tag(entry.name, key + base.UNCONFIRMED, record)
        self._client.set_registered_model_alias(entry.name, alias, str(number))
        self._client.set_registered_model_tag(entry.name, key, record)
        self._client.delete_registered_model_tag(entry.name, key + base.UNCONFIRMED)

    def _experiment(self, name: str) -> str:
        if self._client.get_experiment_by_name(name) is None:
            with _unless("RESOURCE_ALREADY_EXISTS"):
                # A workspace keeps every run's folder two levels down, and this one's number is not known yet.
                location = self._artifact_root and f"{self._artifact_root}/0"
                self._client.create_experiment(name, location, base.EXPERIMENT_TAGS)
        experiment = self._client.get_experiment_by_name(name)
        if experiment.lifecycle_stage != "active":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _start(self, run: Run, experiment: str, now: int, more_tags: dict[str, str]) -> Any:
        from mlflow.entities import Metric, Param, RunTag

        first_tags = {**more_tags, "mlflow.user": base.user()}
        info = self._client.create_run(experiment, now - round(1000 * run.seconds), first_tags, run.name).info
        batches = zip_longest(
            _batches([Metric(key, value, now, step) for key, value, step in run.metrics], _METRICS_PER_BATCH),
            _batches([Param(*param) for param in run.params.items()], _PARAMS_AND_TAGS_PER_BATCH),
            _batches([RunTag(*tag) for tag in run.tags.items()], _PARAMS_AND_TAGS_PER_BATCH),
            fillvalue=[],
        )
        for metrics, params, tags in batches:
            self._client.log_batch(info.run_id, metrics, params, tags, synchronous=True)
        return info

    def _finish(self, run_id: str, status: str, now: int) -> None:
        # The client's own `set_terminated` prints the server's address, password and all.
        from mlflow.entities import RunStatus

        self._client._tracking_client.store.update_run_info(run_id, RunStatus.from_string(status), now, None)


def _entry(found: Any) -> Entry:
    newest = max((int(version.version) for version in found.latest_versions or ()), default=None)
    return Entry(found.name, newest, {alias: int(number) for alias, number in found.aliases.items()}, found.tags)


def _version(found: Any) -> Version:
    return Version(found.name, int(found.version), found.creation_timestamp, found.run_id, found.source, found.tags)


def _all_pages(search: Callable[..., Any], *arguments: str) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def _unless(code: str) -> Iterator[None]:
    """Leave the block quietly on MLflow's error of this code."""
    try:
        yield
    except Exception as error:
        if getattr(error, "error_code", "") != code:
            raise
