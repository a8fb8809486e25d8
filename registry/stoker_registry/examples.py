"""A few rows and their predictions, stored with a version to show later that it still computes the same."""

import json
from pathlib import Path

import numpy as np

from stoker.model import Model

EXAMPLES_FILE = "examples.json"
_ROWS = 12
_TOLERANCE = 1e-6


def write_examples(model: Model, path: Path) -> None:
    rows = np.unique(np.linspace(0, len(model.evidence.x) - 1, _ROWS).astype(int))
    path.write_text(json.dumps({"rows": rows.tolist(), "predictions": _predictions(model, rows)}), encoding="utf-8")


def differences(model: Model, path: Path) -> list[str]:
    """The output columns that are no longer what they were when the version was registered."""
    stored = json.loads(path.read_bytes())
    now = _predictions(model, np.array(stored["rows"]))
    differing = []
    for name, values in stored["predictions"].items():
        then = np.array(values, dtype=float)
        scale = np.abs(np.nan_to_num(then)).max()
        if name not in now or not np.allclose(now[name], then, rtol=0, atol=_TOLERANCE * scale, equal_nan=True):
            differing.append(name)
    return differing


def _predictions(model: Model, rows: np.ndarray) -> dict[str, list[float]]:
    """`rows` are positions among the model's training rows."""
    columns = model.predict_matrix(model.evidence.x[rows])
    return {name: values.tolist() for name, values in columns.items() if values.dtype.kind == "f"}
