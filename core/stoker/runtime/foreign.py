"""The form of a third-party estimator that has no plain one: stored with skops."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from .errors import StokerError
from .forms import Form
from .parts import Array, parts_of


class Foreign(Form, kind="foreign"):
    """A third-party estimator. It loads only the types that skops or the family's installed plugin trusts."""

    family: str
    payload: Array
    """The skops file, as bytes."""

    @cached_property
    def estimator(self) -> Any:
        data = self.payload.tobytes()
        try:
            import skops.io

            needed = skops.io.get_untrusted_types(data=data)
            if not (refused := needed and set(needed) - _declared_types(self.family, needed)):
                return skops.io.loads(data, trusted=needed)
        except Exception as error:
            raise StokerError(
                f"This model's family {self.family!r} cannot be loaded ({type(error).__name__}: {error}). Install "
                "skops, and the versions of scikit-learn and the plugin that the model was trained with."
            ) from error
        raise StokerError(
            f"This model's family {self.family!r} needs {', '.join(sorted(refused))}, which no installed plugin "
            "declares. Install the plugin that the model was trained with, or load its file with stoker.load_plugin."
        )

    def predict(self, x: Array) -> Array:
        # scikit-learn refuses a batch with no rows, or with one that is not finite; plain forms take both.
        finite = np.isfinite(x).all(axis=1, keepdims=True)
        rows = np.where(finite, x, 0.0) if len(x) else np.zeros((1, x.shape[1]))
        values = np.asarray(self.estimator.predict(rows), dtype=float).reshape(len(rows), -1)
        return np.where(finite, values[: len(x)], np.nan)


def holds_foreign(value: Any) -> bool:
    """Whether a form is a third-party estimator, or has one among its parts."""
    return any(isinstance(part, Foreign) for part in parts_of(value))


def store_estimator(estimator: Any, family: Any) -> Foreign:
    """Refuses at once an estimator that could not be loaded again."""
    import skops.io

    data = skops.io.dumps(estimator)
    needed = skops.io.get_untrusted_types(data=data)
    if unnamed := [name for name in needed if "<" in name]:
        raise StokerError(f"{unnamed[0]} cannot be stored; use a function at the top level of the plugin's module")
    if undeclared := set(needed) - set(family.trusted_types):
        raise StokerError(f"add {sorted(undeclared)} to the family's trusted_types, or give its estimator to_form()")
    form = Foreign(family.name, np.frombuffer(data, dtype=np.uint8))
    vars(form)["estimator"] = estimator
    return form


def _declared_types(family: str, needed: Collection[str]) -> set[str]:
    declared: set[str] = set()
    for plugin in _plugins():
        with suppress(Exception, SystemExit):
            declared.update(*(each.trusted_types for each in plugin.stoker_families() if each.name == family))
        if declared.issuperset(needed):
            break
    return declared


def _plugins() -> Iterator[Any]:
    """Those that the user loaded from a file, then the installed ones."""
    yield from (module for module in list(sys.modules.values()) if "STOKER_FILE" in getattr(module, "__dict__", ()))
    for entry in entry_points(group="stoker"):
        with suppress(Exception, SystemExit):  # A broken plugin declares no types; `stoker processes` reports it.
            yield entry.load()
