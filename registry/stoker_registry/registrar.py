"""Writing to MLflow from the second process that the command line offers.

Importing MLflow and making a new database take about as long as a small training. A thread would share one core with
the training's own imports; that process uses another.
"""

import copy
import io
import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, wait
from contextlib import suppress
from typing import Any, TypeVar

from stoker.runtime import StokerError
from stoker.runtime.forms import Form
from stoker.runtime.steps import Step

T = TypeVar("T")
executor: Executor | None = None


def call(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module's `function` in that process; or here, if there is none or it cannot take the job."""
    future = None
    if executor:
        with suppress(Exception):
            _StoredForms(packed := io.BytesIO()).dump(arguments)
            future = executor.submit(_call_packed, function, packed.getvalue())
    if future is None:
        return function(*arguments)
    try:
        return future.result()
    except BrokenExecutor:  # The job may be done, so it is not repeated.
        raise StokerError("The process that writes to MLflow has died. See: stoker models.") from None
    except KeyboardInterrupt:
        wait([future])  # Ctrl-C has reached that process too, and it takes back what it had begun.
        raise


def _call_packed(function: Callable[..., T], arguments: bytes) -> T:
    return function(*pickle.loads(arguments))


class _StoredForms(pickle.Pickler):
    """Sends a plugin's form as a file would hold it. Its class would have the other process import scikit-learn."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Form | Step) and (stored := value.stored()) is not value:
            return copy.copy, (stored,)
        return NotImplemented
