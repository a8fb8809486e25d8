"""A model's predictions beside new laboratory values. `validate` and `monitor` take their figures from here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker.evaluation.compositions import connect
from stoker.evaluation.copies import copy_codes, find_copies
from stoker.evaluation.metrics import Score, agreement, rmse
from stoker.evaluation.samples import find_rows, label_codes, row_codes, sample_means
from stoker.model import Model
from stoker.read.findings import row_list
from stoker.runtime import Array, Column
from stoker.runtime.texts import label_key
from stoker.schema.prediction import Reading

LEAST_BIAS, LEAST_SPREAD = 0.5, 1.3
"""The least bias and the least spread of errors that matter, as multiples of the model's claim."""
_REGULAR_SHARE = 0.8


@dataclass(frozen=True)
class Comparison:
    """One target, on the rows that have a prediction and a new measurement. Each array has an entry for each row."""

    column: Column
    rows: Array
    """Positions in the reading."""
    samples: Array
    """Replicates share a code."""
    measured: Array
    predicted: Array
    low: Array
    high: Array
    claimed_rmse: Array
    """The training's held-out error for such a row: of a known feedstock, or of an unseen one."""
    claimed_sep: Array
    claimed_samples: int
    """How many samples the claim rests on."""

    @property
    def covered(self) -> Array:
        return (self.low <= self.measured) & (self.measured <= self.high)

    def by_sample(self, values: Array) -> Array:
        """The mean over each sample's rows."""
        return sample_means(values, self.samples)

    def figures(self) -> dict[str, Any]:
        """Each sample counts once, with the mean of its predictions. Intervals are for single rows."""
        return {
            "target": self.column.name,
            "unit": self.column.unit,
            "basis": self.column.basis,
            "rows": len(self.rows),
            **agreement(self.by_sample(self.measured), self.by_sample(self.predicted)),
            "coverage": float(self.by_sample(self.covered).mean()),
            "claimed_rmse": rmse(self.by_sample(self.claimed_rmse)),
            "claimed_sep": rmse(self.by_sample(self.claimed_sep)),
        }


def compare(
    model: Model, reading: Reading, predicted: dict[str, Array], notes: list[str], *, new_samples_only: bool = False
) -> list[Comparison]:
    """A comparison for each target that has new measurements. What is left out or joined is added to `notes`.

    Training rows and their near-copies are always left out. With `new_samples_only`, so are the other rows of a
    training sample, such as a second scan.
    """
    rows = np.flatnonzero(~np.isnan(reading.y).all(axis=1) & ~reading.notes.blank)
    if not len(rows):
        return []
    x, y, evidence = reading.x[rows], reading.y[rows], model.evidence
    labels = [label_key(reading.labels[row]) for row in rows]
    samples = _find_samples(model, x, y, labels, notes)
    learned = np.column_stack(
        [find_rows(np.c_[x, y[:, t]], np.c_[evidence.x, evidence.y[:, t]]) >= 0 for t in range(y.shape[1])]
    )
    learned[find_copies(x, y, evidence.x, evidence.y, model.inputs) >= 0] = True
    learned &= ~np.isnan(y)
    if (copies := learned.any(axis=1)).any():
        notes.append(
            f"{copies.sum()} rows are ones that the model learned from, or near-copies of them, and were left out of "
            f"the scores: {row_list(reading.rows[rows[copies]])}."
        )
    if new_samples_only:
        old = np.isin(samples, samples[copies | _of_training_sample(model, x, y, labels)])
        if (others := old & ~copies).any():
            where = row_list(reading.rows[rows[others]])
            notes.append(
                f"{others.sum()} rows repeat a sample that the model learned from, and were left out: {where}."
            )
        learned[old] = True

    comparisons = []
    for t, column in enumerate(model.targets):
        if (new := ~np.isnan(y[:, t]) & ~learned[:, t]).any():
            known, claims = reading.known[rows[new]], _claims(model, t)
            value, low, high = (predicted[column.name + end][rows[new]] for end in ("", "_low", "_high"))
            error = np.where(known, *(score["rmse"] for score in claims))
            spread = np.where(known, *map(_standard_error, claims))
            count = min(_scored_samples(model, t, score) for score in claims)
            comparisons.append(
                Comparison(column, rows[new], samples[new], y[new, t], value, low, high, error, spread, count)
            )
    return comparisons


def _find_samples(model: Model, x: Array, y: Array, labels: list[str], notes: list[str]) -> Array:
    """As in training, replicates share a name or their inputs, or are near-copies."""
    samples = connect(row_codes(x), copy_codes(x, y, model.inputs))
    if model.spectrum and not any(labels):
        # Two samples may have one laboratory value by chance. Most rows coming in twos or threes is no chance.
        values = row_codes(y)
        sizes = np.bincount(values)[values]
        usual = np.bincount(sizes).argmax()
        if usual > 1 and np.mean(sizes % usual == 0) >= _REGULAR_SHARE:
            notes.append("The scans name no samples, so those with the same laboratory values count as one sample.")
            samples = connect(samples, values)
    return connect(samples, label_codes(labels, samples))


def _of_training_sample(model: Model, x: Array, y: Array, labels: list[str]) -> Array:
    """Whether each row has a training spectrum, or a training sample's name and laboratory values.

    A name alone proves nothing, since numbering often starts again with each set.
    """
    evidence = model.evidence
    found = find_rows(x, evidence.x) >= 0 if model.spectrum else np.zeros(len(x), dtype=bool)
    trained = {label_key(name): row for row, name in enumerate(evidence.names)}
    for row, label in enumerate(labels):
        if label in trained:
            new, old = y[row], evidence.y[trained[label]]
            shared = ~np.isnan(new + old)
            found[row] |= shared.any() and np.allclose(new[shared], old[shared], rtol=1e-6, atol=0)
    return found


def _claims(model: Model, t: int) -> list[Score]:
    """The scores of target `t` for a known feedstock and for an unseen one."""
    head = model.heads[t]
    scores = [score for score in model.record["scores"] if score["target"] == head.column.name]
    return [next((s for s in scores if s["scheme"] == blend.scheme), scores[0]) for blend in (head.known, head.unseen)]


def _standard_error(score: Score) -> float:
    return float(np.sqrt(max(score["rmse"] ** 2 - score["bias"] ** 2, 0.0) * score["n"] / max(score["n"] - 1, 1)))


def _scored_samples(model: Model, t: int, score: Score) -> int:
    evidence = model.evidence
    if score["scheme"] not in evidence.held_out:  # A starter holds no rows.
        return score["n"]
    rows = evidence.held_out[score["scheme"]]["row"]
    return len(np.unique(evidence.samples[rows[~np.isnan(evidence.y[rows, t])]]))
