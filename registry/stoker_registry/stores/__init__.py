"""Where MLflow's records are: the workspace's database, or whatever `MLFLOW_TRACKING_URI` names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from stoker.workspace import workspace
from stoker_registry.stores import layout
from stoker_registry.stores.base import Store
from stoker_registry.stores.sqlite import SqliteStore, has_known_tables


def location() -> Path | str:
    """A workspace's folder, or a tracking address, which may hold a password."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
    if not address:
        return workspace()
    if address.startswith("sqlite:///"):  # `mlflow.set_tracking_uri` sets the variable, often to a workspace's file.
        file = Path(unquote(address.removeprefix("sqlite:///"))).absolute()
        if file.name == layout.DATABASE and (file.parent == workspace() or file.with_name(layout.STAMP).exists()):
            return file.parent
    return address


@contextmanager
def open_store(*, create: bool = False) -> Iterator[Store]:
    """The store, for one job in one thread. Its failures leave the block as `StokerError`s."""
    where = location()
    if isinstance(where, Path):
        with layout.open_database(where, create=create) as database:
            if has_known_tables(database):
                yield SqliteStore(database, where)
                return
    from stoker_registry.stores.client import open_client

    with open_client(where) as store:
        yield store
