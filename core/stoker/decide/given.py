"""The model that a caller means."""

import os
from typing import Any

from stoker.model import Model, load


def as_model(given: Any) -> Model:
    return load(given) if isinstance(given, str | os.PathLike) else getattr(given, "model", given)
