"""The form of a third-party estimator that has no plain one: stored with skops."""

from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from .errors import StokerError
from .forms import Form
from .parts import Array


class Foreign(Form, kind="foreign"):
    """Loads only the types that scikit-learn and the family's installed plugin vouch for."""

    family: str
    payload: Array
    """The skops file, as bytes."""

    @cached_property
    def estimator(self) -> Any:
        import skops.io

        data = self.payload.tobytes()
        needed = skops.io.get_untrusted_types(data=data)
        refused = set(needed) - _declared_types(self.family) if needed else set()
        if refused:
            raise StokerError(
                f"This model's family {self.family!r} needs {', '.join(sorted(refused))}, which no installed "
                "plugin declares. Install the plugin that the model was trained with."
            )
        return skops.io.loads(data, trusted=needed)

    def predict(self, x: Array) -> Array:
        return np.asarray(self.estimator.predict(x), dtype=float).reshape(len(x), -1)


def store_estimator(estimator: Any, family: Any) -> Foreign:
    """Refuses at once an estimator that could not be loaded again."""
    import skops.io

    data = skops.io.dumps(estimator)
    undeclared = set(skops.io.get_untrusted_types(data=data)) - set(family.trusted_types)
    if undeclared:
        raise StokerError(f"add {sorted(undeclared)} to the family's trusted_types, or give its estimator to_form()")
    form = Foreign(family.name, np.frombuffer(data, dtype=np.uint8))
    vars(form)["estimator"] = estimator
    return form


def _declared_types(family: str) -> set[str]:
    for entry in entry_points(group="stoker"):
        try:
            offered: Any = getattr(entry.load(), "stoker_families", tuple)()
        except Exception:  # A broken plugin vouches for nothing, and `stoker processes` reports it.
            continue
        for candidate in offered:
            if candidate.name == family:
                return set(candidate.trusted_types)
    return set()
