"""Importing MLflow: with its telemetry off, and as quickly as it allows."""

import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}
# MLflow would print each run's address, password and all, among the results.
_REQUIRED = NO_TELEMETRY | {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
# It would also try a dead server for four minutes.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_one_thread = threading.Lock()
_hushed = ContextVar("hushed", default=False)


def import_mlflow(*, sql: bool = False) -> ModuleType:
    """MLflow, and with `sql` its database stores. It takes these settings from the environment only."""
    with _one_thread:
        for name, value in _REQUIRED.items():
            if os.environ.get(name) != value:
                os.environ[name] = value
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        return _import(sql)


@cache
def _import(sql: bool) -> ModuleType:
    # A third of the time would go to searching new classes and functions for garbage.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import mlflow

        if sql:
            import mlflow.store.model_registry.sqlalchemy_store
            import mlflow.store.tracking.sqlalchemy_store
    finally:
        if collecting:
            gc.enable()
    logging.getLogger("mlflow.store.db.utils").addFilter(lambda _: not _hushed.get())
    return mlflow


@contextmanager
def hushed() -> Iterator[None]:
    """Keep MLflow from logging, in this thread, its migrations and the tracebacks of errors that it also raises."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)
