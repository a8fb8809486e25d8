"""Whether a row lies where the model was trained."""

from collections.abc import Sequence

import numpy as np

from .notes import Notes
from .parts import Array, Part
from .rows import in_blocks, taken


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
        rows = np.flatnonzero(in_blocks(self._is_outside, x, x.shape[1]))
        if not len(rows):
            return
        values, where = taken(x, rows)[:, self.columns], np.zeros(len(x), dtype=bool)
        beyond = self._beyond(values)
        for j in np.flatnonzero(beyond.any(axis=0)).tolist():
            trained = f"is outside the training range, {self.low[j]:g} to {self.high[j]:g}"
            texts = [f"{self.names[j]} {value:g} {trained}" for value in values[beyond[:, j], j].tolist()]
            where[rows] = beyond[:, j]
            notes.add(where, texts, outside=True)
        where[rows] = unusual = ~beyond.any(axis=1)
        chief = np.argsort(-self.distance_shares(values[unusual]), axis=1)[:, :2]
        texts = [f"unusual combination of {' and '.join(self.names[j] for j in pair)}" for pair in chief.tolist()]
        notes.add(where, texts, outside=True)

    def _is_outside(self, x: Array) -> Array:
        values = x[:, self.columns]
        return self._beyond(values).any(axis=1) | (self.distance_shares(values).sum(axis=1) > self.limit)

    def _beyond(self, values: Array) -> Array:
        return (values < self.low - self.margin) | (values > self.high + self.margin)

    def distance_shares(self, values: Array) -> Array:
        """Each input's share of the squared distance, judged on the inputs that the row has."""
        offsets = values - self.centre
        # Transposed, so that it stays column by column in memory.
        shares = (np.linalg.inv(self.covariance).T @ offsets.T).T
        shares *= offsets
        for missing, rows in gap_patterns(np.isnan(offsets)):
            given = offsets[rows][:, ~missing]
            shares[rows] = 0.0
            shares[np.ix_(rows, ~missing)] = given @ np.linalg.inv(self.covariance[~missing][:, ~missing]) * given
        return shares


def gap_patterns(gaps: Array) -> list[tuple[Array, Array]]:
    """Each distinct row of a mask that has a gap, with the positions of the rows that equal it."""
    if not gaps.any():
        return []
    rows = np.flatnonzero(gaps.any(axis=1))
    packed = np.packbits(gaps[rows], axis=1)
    order = np.lexsort(packed.T)
    starts = np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1)) + 1
    return [(gaps[alike[0]], alike) for alike in np.split(rows[order], starts)]
