"""The figures by which chemometricians judge a calibration."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stoker.runtime.parts import Array

if TYPE_CHECKING:
    from stoker import Model

_CLASSES = (("excellent", 0.90, 3.0), ("good", 0.81, 2.5), ("approximate", 0.66, 2.0))
_PREDICTION_SCHEMES = ("holdout", "time")


def statistics(model: "Model") -> list[dict[str, Any]]:
    """For each score: SEC, SECV or SEP, RPD and the quality class; SEL and R²max where there are duplicates."""
    evidence = model.evidence
    fitted = model.values(evidence.x, np.ones(len(evidence.x), dtype=bool))
    duplicates = model.record["reading"].get("duplicates", {})
    names = [column.name for column in model.targets]
    records = []
    for score in model.record["scores"]:
        t, held = names.index(score["target"]), evidence.held_out[score["scheme"]]
        y = evidence.y[:, t]
        truth = y[held["row"]]
        error = standard_error(held["value"][:, t] - truth)
        rpd = float(np.nanstd(truth, ddof=1) / error) if error else np.inf
        record = {
            "target": score["target"],
            "scheme": score["scheme"],
            "sec": standard_error(fitted[:, t] - y),
            "sep" if score["scheme"] in _PREDICTION_SCHEMES else "secv": error,
            "rpd": rpd,
            "quality": quality_class(score["r2"], rpd),
        }
        if len(pairs := duplicates.get(score["target"], ())):
            sel = laboratory_error(pairs)
            record |= {"sel": sel, "r2_max": float(1 - sel**2 / np.nanvar(y, ddof=1))}
        records.append(record)
    return records


def standard_error(errors: Array) -> float:
    """The spread of errors about their bias, with n - 1; gaps are left out."""
    return float(np.nanstd(errors, ddof=1))


def laboratory_error(pairs: Sequence[Sequence[float]]) -> float:
    """SEL, the error of one laboratory value: √(Σd² / 2n) over the differences d of duplicates."""
    return float(np.sqrt(np.mean(np.diff(pairs) ** 2) / 2))


def quality_class(r2: float, rpd: float) -> str:
    """The worse of what R² and RPD say."""
    return next((name for name, least_r2, least_rpd in _CLASSES if r2 > least_r2 and rpd > least_rpd), "poor")
