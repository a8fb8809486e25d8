"""Which inputs of new rows have moved away from the training rows.

An input has moved when its mean is over one training deviation away, over 10% of its values are out of range, or it is
missing far more often. That alone is no alarm, since a plant may well run at one setting.
"""

import numpy as np
import pandas as pd

from stoker.model.training_rows import plant_rows, training_rows
from stoker.runtime import Array, Column, Predictor
from stoker.runtime.steps import apply_steps

_SHIFT, _SHARE = 1.0, 0.1
_REGIONS = 8
_COLUMNS = ["input", "unit", "training_mean", "mean", "shift", "outside", "missing", "moved"]


def input_drift(model: Predictor, x: Array) -> pd.DataFrame:
    """`Monitoring.inputs` for the input matrix `x`."""
    trained = plant_rows(model) if "starter" in model.record else model.evidence.x[: training_rows(model)]
    x, layout = apply_steps(model.transfer, x), model.layout
    rows = [
        (name, *_drift(layout.columns[region[0]], trained[:, region].mean(axis=1), x[:, region].mean(axis=1)))
        for name, region in layout.regions(_REGIONS)
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.iloc[np.lexsort((-table["shift"].abs().fillna(0), ~table["moved"]))].reset_index(drop=True)


def _drift(column: Column, trained: Array, now: Array) -> tuple[str, float, float, float, float, float, bool]:
    before, after = trained[np.isfinite(trained)], now[np.isfinite(now)]
    old, new, shift, outside, missing = np.nan, np.nan, np.nan, 0.0, np.isnan(now).mean()
    if column.categories is not None:
        outside = np.mean(now == -1)
    elif len(before) and len(after):
        old, new, margin = before.mean(), after.mean(), 0.02 * np.ptp(before)
        outside = np.mean((now < before.min() - margin) | (now > before.max() + margin))
        shift = (new - old) / before.std() if margin else np.nan
    # The mean of a few rows varies by chance, so it must move further.
    shifted = abs(shift) > max(_SHIFT, 3 / np.sqrt(len(now)))
    moved = shifted or outside > _SHARE or missing > np.isnan(trained).mean() + 2 * _SHARE
    return column.unit, old, new, shift, outside, missing, bool(moved)
