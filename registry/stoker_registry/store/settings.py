"""Using MLflow with its telemetry off, and with the caller's environment and logging left as they were.

While Stoker talks to a server, it limits MLflow to 2 retries and 30 seconds. `MLFLOW_HTTP_REQUEST_MAX_RETRIES` and
`MLFLOW_HTTP_REQUEST_TIMEOUT` change that. Stoker reads a server without importing MLflow, unless an MLflow plugin or an
unusual `MLFLOW_` variable needs MLflow's own client.
"""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}
# MLflow would try a dead server for four minutes.
_SERVER_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# It would also print each run's address, with its password, among the results.
_NO_ADDRESSES = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
_lock = threading.Lock()
_open_blocks: list[dict[str, str | None]] = []


def import_mlflow(*, sql: bool = False) -> ModuleType:
    """Return MLflow. With `sql`, its database stores are imported too."""
    with _lock:
        os.environ.update(NO_TELEMETRY)
        return _import(sql)


@cache
def _import(sql: bool) -> ModuleType:
    # The import reconfigures these loggers. MLflow may keep its own, unless the caller has set that up already.
    names = ["alembic", "huey", "sqlalchemy.engine"]
    if isinstance(logging.root.manager.loggerDict.get("mlflow"), logging.Logger):
        names.append("mlflow")
    before = [(each, each.handlers, each.level, each.propagate) for each in map(logging.getLogger, names)]
    import mlflow

    if sql:
        import mlflow.store.model_registry.sqlalchemy_store
        import mlflow.store.tracking.sqlalchemy_store
    for logger, handlers, level, propagate in before:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
    return mlflow


@contextmanager
def server_settings() -> Iterator[None]:
    """MLflow reads these from the environment only. The last thread to leave the block restores the caller's."""
    with _lock:
        settings = {name: os.environ.get(name, value) for name, value in _SERVER_DEFAULTS.items()} | _NO_ADDRESSES
        _open_blocks.append({name: os.environ.get(name) for name in settings})
        os.environ.update(settings)
    try:
        yield
    finally:
        with _lock:
            for name, value in _open_blocks.pop().items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


@contextmanager
def quiet_database_log() -> Iterator[None]:
    """Keep MLflow from logging, in this thread, its migrations, its waits and the errors that it also raises."""
    names = ("mlflow.store.db.utils", "alembic.runtime.migration", "mlflow.store.model_registry.abstract_store")
    loggers = [logging.getLogger(name) for name in names]
    thread = threading.get_ident()

    def from_another_thread(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    with ExitStack() as undo:
        for logger in loggers:
            logger.addFilter(from_another_thread)
            undo.callback(logger.removeFilter, from_another_thread)
        yield
