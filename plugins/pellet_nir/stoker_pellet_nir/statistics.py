"""The figures by which chemometricians judge a calibration.

`sec` is the final model's error on its n training rows, with n − components − 1 degrees of freedom. `secv` is the
standard deviation of the cross-validated errors, and `sep` that of a holdout's or a log's. `rpd` is the scored rows'
standard deviation over one of those two. `sel` is the laboratory's error from duplicates, √(Σd² / 2n), and `r2_max` is
1 − SEL² / variance, the best R² that single laboratory values allow.

The `quality` is `excellent` above R² 0.90 and RPD 3, `good` above 0.81 and 2.5, `approximate` above 0.66 and 2, and
else `poor`.
"""

from typing import Any

import numpy as np

import stoker
from stoker.evaluation.metrics import rmse
from stoker.runtime import Array

_CLASSES = (("excellent", 0.90, 3.0), ("good", 0.81, 2.5), ("approximate", 0.66, 2.0))
_PREDICTION_SCHEMES = ("holdout", "time")


def statistics(model: "stoker.Model") -> list[dict[str, Any]]:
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
        error = _standard_error_of(held["value"][:, t] - truth)
        rpd = float(np.nanstd(truth, ddof=1) / error) if error else np.inf
        record = {
            "target": score["target"],
            "scheme": score["scheme"],
            "sec": _standard_error_of(fitted[:, t] - y, _components(model, t)),
            "sep" if score["scheme"] in _PREDICTION_SCHEMES else "secv": error,
            "rpd": rpd,
            "quality": quality_class(score["r2"], rpd),
        }
        if len(pairs := duplicates.get(score["target"], ())):
            sel = float(rmse(np.diff(pairs)) / np.sqrt(2))  # √(Σd² / 2n) over the duplicates' differences d
            record |= {"sel": sel, "r2_max": float(1 - sel**2 / np.nanvar(y, ddof=1))}
        records.append(record)
    return records


def standard_error(mse: float, bias: float, n: int, components: float = 0) -> float:
    """The spread of n errors about their bias, with n - components - 1 degrees of freedom; NaN if there are none.

    SEC counts the `components` that were fitted to those rows. SECV and SEP count none.
    """
    freedom = n - components - 1
    return float(np.sqrt(max(mse - bias**2, 0.0) * n / freedom)) if freedom > 0 else np.nan


def _components(model: "stoker.Model", t: int) -> float:
    """The PLS components behind target `t`: in a blend, its members' counts by their weights."""
    blend, name = model.heads[t].known, model.targets[t].name
    details = [model.members[k].details.get("by_target", {}).get(name, {}) for k in blend.members]
    return float(blend.weights @ [each.get("components", 0) for each in details])


def _standard_error_of(errors: Array, components: float = 0) -> float:
    errors = errors[~np.isnan(errors)]
    return standard_error(rmse(errors) ** 2, errors.mean(), len(errors), components)


def quality_class(r2: float, rpd: float) -> str:
    """The worse of what R² and RPD say."""
    return next((name for name, least_r2, least_rpd in _CLASSES if r2 > least_r2 and rpd > least_rpd), "poor")
