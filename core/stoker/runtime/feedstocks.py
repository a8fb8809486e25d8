"""Recognising a training feedstock by its composition."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .parts import Array, Part
from .rows import taken
from .zones import GAP, Zones

_BLOCK_CELLS = 2**20
_FEW_ROWS = 32
SAME = 1e-4
"""A squared distance in repeatabilities. Feedstocks that are much nearer to a row than this count alike."""
TINY = 1e-30  # ONNX Runtime drops an addend that single precision cannot hold.


class Feedstocks(Part, kind="feedstocks"):
    """The distinct compositions of the training rows. A gap matches only a gap."""

    columns: Array
    """Positions in the input matrix."""
    compositions: Array
    """(feedstocks, columns)"""
    tolerance: Array
    """How far each column may be off, so that a value rounded when retyped still matches."""
    repeatability: Array | None = None
    """A row is known up to this far off in each column, and unseen from twice as far. None: `tolerance` decides."""
    explored: Zones | None = None
    """For each feedstock, the settings that its training runs span."""

    @cached_property
    def zones(self) -> Zones:
        """Where each feedstock counts as known."""
        sharp = self.repeatability is None
        half = self.tolerance if self.repeatability is None else self.repeatability
        centres = np.nan_to_num(self.compositions, nan=GAP)
        return Zones(self.columns, centres, np.broadcast_to(half, centres.shape), half * 1e-9 if sharp else half)

    def pairs(self, x: Array) -> tuple[Array, Array, Array]:
        """Each row that is near a feedstock, in order, with that feedstock and its nearness from 0 to 1."""
        asked, of_row = _distinct(x[:, self.columns])
        distinct, feedstock, near = self.zones.pairs(asked)
        if len(asked) == len(x):
            return distinct, feedstock, near
        counts = np.bincount(distinct, minlength=len(asked))
        row = np.repeat(np.arange(len(x)), own := counts[of_row])
        pair = np.arange(len(row)) + (np.cumsum(counts)[of_row] - np.cumsum(own))[row]
        return row, feedstock[pair], near[pair]

    def order(self, x: Array) -> Array:
        """The positions of the rows, with equal compositions next to each other."""
        return _order(x[:, self.columns])

    def familiarity(self, x: Array, pairs: tuple[Array, Array, Array] | None = None) -> tuple[Array, Array]:
        """From 0 to 1 for each row: how far its feedstock is known, and how far it is known at the row's settings."""
        if self.repeatability is None:
            return (found := 1.0 * (self.find(x) >= 0)), found.copy()
        row, feedstock, near = pairs = pairs or self.pairs(x)
        shares = self.shares(x, pairs)
        for j, column in enumerate(self.explored.columns if self.explored else ()):
            shares *= np.fmin(self.explored.ramp(x[:, column][row], j, feedstock), 1.0)  # type: ignore[union-attr]
        return _greatest(row, near, len(x)), np.bincount(row, shares, len(x)).round(12)

    def shares(self, x: Array, pairs: tuple[Array, Array, Array]) -> Array:
        """For each of the `pairs`: its row's known share, split among that row's feedstocks by `weights`."""
        (row, feedstock, near), shares = pairs, pairs[2].copy()
        if len(several := np.flatnonzero(np.bincount(row)[row] > 1)):
            row, feedstock, near = row[several], feedstock[several], near[several]
            offsets = (x[row[:, None], self.columns] - self.compositions[feedstock]) / self.repeatability
            each = weights(near, np.nansum(offsets**2, axis=1))
            shares[several] = each * (_greatest(row, near, len(x)) / (np.bincount(row, each, len(x)) + TINY))[row]
        return shares

    def find(self, x: Array) -> Array:
        """For each row, the nearest composition within the tolerance, or -1."""
        if not self.compositions.size or not len(x):
            return np.full(len(x), -1)
        known = np.nan_to_num(self.compositions / self.tolerance, nan=GAP)
        asked, of_row = _distinct(x[:, self.columns] / self.tolerance)
        block = max(1, _BLOCK_CELLS // len(known))
        found = [_nearest(asked[start : start + block], known) for start in range(0, len(asked), block)]
        return np.concatenate(found)[of_row]


def weights(near: Any, squares: Any) -> Any:
    """Of the feedstocks that a row is `near`, the closest by `squares` counts most. So a training row gets its own."""
    return near / (squares + SAME) ** 2


def zone_weights(zones: Zones, analyses: int, columns: Sequence[Any]) -> Any:
    """(rows, zones): `weights` for an export, from each column as (rows, 1). The first `analyses` give the distance."""
    offsets = [(values - zones.centres[:, j]) / zones.fade[j] for j, values in enumerate(columns[:analyses])]
    return weights(zones.nearness(columns), sum(offset * offset for offset in offsets))


def _greatest(row: Array, values: Array, rows: int) -> Array:
    greatest = np.zeros(rows)
    np.maximum.at(greatest, row, values)
    return greatest


def _without_gaps(compositions: Array, fill: float) -> Array:
    gaps = np.isnan(compositions)
    return np.where(gaps, fill, compositions) if gaps.any() else compositions


def _order(compositions: Array) -> Array:
    mixture = np.pi ** -np.arange(compositions.shape[1])  # A plain sum is 100% for many feedstocks.
    # Unlike a matrix product, this rounds equal rows alike.
    return np.argsort(np.einsum("ij,j->i", _without_gaps(compositions, -1.0), mixture))


def _distinct(compositions: Array) -> tuple[Array, Array]:
    """Each composition about once, with `GAP` for a gap, and each row's position among those."""
    asked, of_row = _without_gaps(compositions, GAP), np.arange(len(compositions))
    if len(asked) < _FEW_ROWS:
        return asked, of_row
    order, changes = _order(compositions), of_row == 0
    for column in asked.T:
        ordered = column[order]
        changes[1:] |= ordered[1:] != ordered[:-1]
    if changes.all():
        return asked, of_row
    of_row[order] = np.cumsum(changes) - 1
    return taken(asked, order[changes]), of_row


def _nearest(asked: Array, known: Array) -> Array:
    row, candidate = np.nonzero(np.abs(asked[:, :1] - known[:, 0]) <= 1)  # One column rules out most pairs.
    distance = np.full((len(asked), len(known)), np.inf)
    distance[row, candidate] = np.abs(asked[row] - known[candidate]).max(axis=1)
    return np.where(distance.min(axis=1) <= 1, distance.argmin(axis=1), -1)
