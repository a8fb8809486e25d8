"""The notes that rows get while they are read and predicted."""

from collections.abc import Sequence

import numpy as np

from .parts import Array


class Notes:
    """For each row: its note, whether it is out of the domain, and whether it gets no prediction."""

    def __init__(self, rows: int) -> None:
        self.text = np.array([""], dtype=object).repeat(rows)
        self.outside = np.zeros(rows, dtype=bool)
        self.blank = np.zeros(rows, dtype=bool)

    def add(
        self, where: Array, text: str | Sequence[str] | Array, *, outside: bool = False, blank: bool = False
    ) -> None:
        """Add a note to the rows of the mask `where`: one text for all of them, or one for each."""
        if not where.any():
            return
        rows = np.flatnonzero(where)
        earlier = self.text[rows]
        earlier[earlier.astype(bool)] += "; "
        self.text[rows] = earlier + np.array(text, dtype=object)
        if outside or blank:
            self.outside |= where
        if blank:
            self.blank |= where
