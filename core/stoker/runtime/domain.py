"""Whether a row lies where the model was trained."""

from collections.abc import Sequence

import numpy as np

from .notes import Notes
from .parts import Array, Part


class Domain(Part):
    def check(self, x: Array, notes: Notes) -> None:
        """Mark the rows of the model's input matrix that lie outside, and say why."""
        raise NotImplementedError


class TableDomain(Domain, kind="table_domain"):
    """A range for each numeric input, and a limit on the Mahalanobis distance of their combination."""

    columns: Array
    """The positions of the numeric inputs."""
    names: Sequence[str]
    low: Array
    high: Array
    margin: Array
    """How far past its training range an input may lie."""
    centre: Array
    covariance: Array
    limit: float
    """The greatest squared distance from `centre`."""

    def check(self, x: Array, notes: Notes) -> None:
        values = x[:, self.columns]
        beyond = (values < self.low - self.margin) | (values > self.high + self.margin)
        for j in np.flatnonzero(beyond.any(axis=0)).tolist():
            trained = f"is outside the training range, {self.low[j]:g} to {self.high[j]:g}"
            texts = [f"{self.names[j]} {value:g} {trained}" for value in values[beyond[:, j], j].tolist()]
            notes.add(beyond[:, j], texts, outside=True)
        shares = self.distance_shares(values)
        unusual = (shares.sum(axis=1) > self.limit) & ~beyond.any(axis=1)
        chief = np.argsort(-shares[unusual], axis=1)[:, :2]
        texts = [f"unusual combination of {' and '.join(self.names[j] for j in pair)}" for pair in chief.tolist()]
        notes.add(unusual, texts, outside=True)

    def distance_shares(self, values: Array) -> Array:
        """Each input's share of the squared distance, judged on the inputs that the row has."""
        offsets = values - self.centre
        gaps = np.isnan(offsets)
        if not gaps.any():  # Picking out rows and columns would take longer than the sums.
            return offsets @ np.linalg.inv(self.covariance) * offsets
        shares = np.zeros_like(offsets)
        for missing, rows in gap_patterns(gaps):
            cells = np.ix_(rows, ~missing)
            precision = np.linalg.inv(self.covariance[np.ix_(~missing, ~missing)])
            shares[cells] = offsets[cells] @ precision * offsets[cells]
        return shares


def gap_patterns(gaps: Array) -> list[tuple[Array, Array]]:
    """Each distinct row of a mask, with the positions of the rows that equal it."""
    if not gaps.any():
        return [(np.zeros(gaps.shape[1], dtype=bool), np.arange(len(gaps)))]
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    _, inverse, counts = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True)
    return [(gaps[rows[0]], rows) for rows in np.split(np.argsort(inverse, kind="stable"), np.cumsum(counts)[:-1])]
