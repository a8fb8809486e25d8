"""Boxes in the space of inputs, with soft edges."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .parts import Array, Part

GAP = 1e30
"""Stands for a gap in a composition: it matches only a gap, and no sum that holds it reaches 100%."""
_BLOCK_CELLS = 2**20


class Zones(Part, kind="zones"):
    """A row's nearness to a zone is a product over the columns: 1 inside it, falling to 0 at `fade` beyond."""

    columns: Array
    centres: Array
    """(zones, columns)"""
    halves: Array
    """(zones, columns): half of each side."""
    fade: Array
    """For each column. Its factor is 1 - (abs(x - centre) - half) / fade, held between 0 and 1."""

    def ramp(self, values: Any, j: int, zones: Any = slice(None)) -> Any:
        """The factor for these `values`, arrays or symbols, of column number `j`."""
        beyond = abs(values - self.centres[zones, j]) - self.halves[zones, j]
        return (1.0 - beyond / self.fade[j]).clip(0.0, 1.0)

    def nearness(self, columns: Sequence[Any]) -> Any:
        """(rows, zones), from the values of each column as (rows, 1)."""
        near = self.ramp(columns[0], 0)
        for j, values in enumerate(columns[1:], 1):
            near = near * self.ramp(values, j)
        return near

    def pairs(self, values: Array) -> tuple[Array, Array, Array]:
        """Where `nearness` is not zero for `values`, (rows, columns): the row, the zone and the nearness."""
        found = [(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0))]
        block, reach = max(1, _BLOCK_CELLS // len(self.centres)), self.halves + self.fade
        for start in range(0, len(values), block):
            part = values[start : start + block]
            row, zone = np.nonzero(np.abs(part[:, :1] - self.centres[:, 0]) < reach[:, 0])
            for j in range(1, len(self.columns)):  # Each column rules out most of the pairs that are left.
                kept = np.abs(part[:, j][row] - self.centres[:, j][zone]) < reach[:, j][zone]
                row, zone = row[kept], zone[kept]
            beyond = np.abs(part[row] - self.centres[zone]) - self.halves[zone]
            found.append((row + start, zone, (1.0 - beyond / self.fade).clip(0.0, 1.0).prod(axis=1)))
        row, zone, near = map(np.concatenate, zip(*found, strict=True))
        return row, zone, near

    def joined(self, other: Self) -> "Zones":
        """The same zones, with the columns of both."""
        return Zones(*(np.hstack(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))
