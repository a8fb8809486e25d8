"""Rows that go against a direction that their process declares."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stoker.read.findings import Finding, row_list
from stoker.runtime.parts import Array
from stoker.schema.dataset import Dataset

_SCATTER = 0.3
"""A step the wrong way is taken for scatter up to this many of the target's standard deviations."""
_STANDARD_ERRORS = 4.0


def with_contradictions(data: Dataset) -> Dataset:
    """The data, with a finding for each declared direction that its rows clearly go against."""
    declared, findings = {target.name: target for target in data.process.targets}, list(data.findings)
    for y, target in zip(data.y.T, (declared.get(column.name) for column in data.targets), strict=True):
        for j, column in enumerate(data.inputs):
            if target is None or not (sign := (column.name in target.rises_with) - (column.name in target.falls_with)):
                continue
            right, wrong = ("rises", "falls")[::sign]
            rule = (
                f"{data.process.name} declares that {target.name} {right} with {column.name}, and models keep to that"
            )
            if _trend_is_downward(data.x, j, sign * y):
                message = f"{rule}. But it {wrong} across this table. Check that these columns mean what they say."
                findings.append(Finding(message, data.rows[~np.isnan(y)].tolist(), serious=True))
            elif len(rows := data.rows[_steps_down(data, j, sign * y)]):
                message = f"{rule}. But it {wrong} in {row_list(rows)}, with the other inputs equal. Check those rows."
                findings.append(Finding(message, rows.tolist()))
    return replace(data, findings=findings)


def _trend_is_downward(x: Array, j: int, y: Array) -> bool:
    """Whether the least-squares slope along input `j`, with the other inputs allowed for, is clearly negative."""
    rows = ~np.isnan(y) & ~np.isnan(x[:, j])
    others = pd.DataFrame(np.delete(x[rows], j, axis=1))
    others = np.column_stack([np.ones(rows.sum()), ((others - others.mean()) / others.std()).fillna(0.0)])
    if (freedom := len(others) - others.shape[1] - 1) < 5:
        return False
    pair = np.column_stack([x[rows, j], y[rows]])
    along, left = (pair - others @ np.linalg.lstsq(others, pair, rcond=None)[0]).T
    if along.std() <= 1e-6 * pair[:, 0].std() or left.std() <= 1e-6 * pair[:, 1].std():
        return False
    r = along @ left / (np.linalg.norm(along) * np.linalg.norm(left) or 1.0)
    return bool(r < 0 and r**2 * freedom > _STANDARD_ERRORS**2 * (1 - r**2))


def _steps_down(data: Dataset, j: int, y: Array) -> Array:
    """The rows on both sides of each clear fall along input `j`, within one group and one setting of the others."""
    groups = pd.factorize(np.array(data.group.values, object))[0] if data.group else np.zeros(len(y))
    others = np.nan_to_num(np.column_stack([np.delete(data.x, j, axis=1), groups]) + 0.0, nan=np.inf)
    series = pd.factorize(np.array([row.tobytes() for row in others], object))[0]
    if series.max() + 1 == len(series):
        return np.zeros(0, dtype=int)
    runs = pd.DataFrame({"series": series, "at": data.x[:, j], "y": y}).dropna()
    means = runs.groupby(["series", "at"])["y"].mean()
    falls = means.groupby("series").diff() < -_SCATTER * runs["y"].std()
    involved = falls | falls.shift(-1, fill_value=False)
    return np.asarray(runs.index[runs.set_index(["series", "at"]).index.isin(involved.index[involved])])
