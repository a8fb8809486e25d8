"""Finding the store, connecting to it, and saying why that failed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from stoker.runtime import StokerError
from stoker.write.workspace import workspace
from stoker_registry.store import layout, workspaces
from stoker_registry.store.addresses import check_address, is_server, without_secrets
from stoker_registry.store.client import Store
from stoker_registry.store.records import ClientRecords
from stoker_registry.store.settings import import_mlflow, quiet_database_log, server_settings

RUNS, VERSIONS = "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"
_PROBE_SECONDS = 3
_REMEDIES = {
    "UNAUTHENTICATED": "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.",
    "PERMISSION_DENIED": "Check MLFLOW_TRACKING_USERNAME. Writing needs EDIT rights on the model and its experiment.",
}


def location(variable: str = VERSIONS) -> Path | str:
    """Where the `VERSIONS` or the `RUNS` are: a workspace's folder, or an address, which may hold a password."""
    address = _address(variable) or _address(RUNS)
    if not address:
        return workspace()
    if address.startswith("sqlite:///"):  # `mlflow.set_tracking_uri` sets the variable, often to a workspace's file.
        file = Path(unquote(address.removeprefix("sqlite:///"))).absolute()
        if file.name == layout.DATABASE and (file.parent == workspace() or file.with_name(layout.STAMP).exists()):
            return file.parent
    return address


@contextmanager
def open_store(variable: str = VERSIONS, *, write: bool = False) -> Iterator[Store]:
    """Open a `location` for one job. Its failures in the block become `StokerError`s."""
    where = location(variable)
    if isinstance(where, str):
        with quiet_database_log(), _open_address(where, variable if _address(variable) else RUNS, write) as store:
            yield store
        return
    place = f"the workspace {where}"
    with workspace_errors(where):
        if write:
            with workspaces.writing(where) as (client, ledger):
                yield Store(ledger, place, client, where)
        else:
            yield Store(workspaces.read(where), place, None, where)


@contextmanager
def open_for_writing() -> Iterator[tuple[Store, Store]]:
    """The store of the versions and that of the runs, which are one unless MLFLOW_REGISTRY_URI parts them."""
    if _same(location(VERSIONS), location(RUNS)):
        with open_store(write=True) as store:
            yield store, store
        return
    # A server is opened last, so that it is the one to report a failure, which may quote its password.
    first, last = (VERSIONS, RUNS) if isinstance(location(VERSIONS), Path) else (RUNS, VERSIONS)
    with open_store(first, write=True) as outer, open_store(last, write=True) as inner:
        yield (outer, inner) if first == VERSIONS else (inner, outer)


@contextmanager
def workspace_errors(folder: Path) -> Iterator[None]:
    """Turn the failures of MLflow, its database and the disk into `StokerError`s."""
    try:
        with quiet_database_log(), layout.plain_errors(folder):
            yield
    except Exception as error:
        if not hasattr(error, "error_code"):
            raise
        raise StokerError(f"MLflow failed in the workspace {folder}: {_reason(str(error))}.") from error


def _address(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _same(one: Path | str, other: Path | str) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.resolve() == other.resolve()
    return str(one).rstrip("/") == str(other).rstrip("/")


@contextmanager
def _open_address(address: str, variable: str, write: bool) -> Iterator[Store]:
    from stoker_registry.store import rest  # A workspace does without `requests`.

    check_address(address, variable)
    place = f"the MLflow server {without_secrets(address, address)}"
    if is_server(address):
        _probe(address, place, variable)
    try:
        with server_settings():
            direct = not write and is_server(address) and rest.is_enough()
            client = rest.RestClient(address) if direct else import_mlflow().MlflowClient(address, address)
            server = next(filter(is_server, (address, _address(RUNS))), None)
            yield Store(ClientRecords(client), place, client, None, server, client.download if direct else None)
    except StokerError:
        raise
    except Exception as error:  # Each kind of store has errors of its own, and any of them may quote the address.
        remedy = _REMEDIES.get(getattr(error, "error_code", ""), f"Check {variable} and the server's log.")
        reason = _reason(without_secrets(without_secrets(str(error), address), _address(RUNS)))
        raise StokerError(f"MLflow failed in {place}: {reason}. {remedy}") from None


def _probe(address: str, place: str, variable: str) -> None:
    """Notice a dead or silent server at once, where MLflow would wait and retry."""
    import requests

    try:
        with suppress(requests.exceptions.SSLError):  # It answered. MLflow checks the certificate itself.
            if requests.get(f"{address.rstrip('/')}/health", timeout=_PROBE_SECONDS).status_code >= 500:
                raise requests.RequestException
    except requests.RequestException:
        raise StokerError(f"Cannot reach {place}. Start it, or unset {variable} to use the workspace.") from None


def _reason(text: str) -> str:
    return " ".join(text.split())[:400].rstrip(".")
