"""A sheet's cells, before anything is known about headers or numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from stoker.runtime.parts import Array

Corner = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """Position 0 is the sheet's row 1, and its column A."""

    source: str
    columns: Sequence[pa.Array]
    """Text, with null for an empty cell."""
    native: Array | None = None
    """(columns, rows): the cells that a workbook stores as numbers or dates, whose spelling is therefore certain."""
    merged: Sequence[tuple[Corner, Corner]] = ()
    separator: str = ""
    lengths: Array | None = None
    """How many cells each line of a text file has, where they differ."""
    quoted: bool = False
    """Whether a text file starts with a quotation mark."""

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row(self, position: int) -> list[str]:
        return [column[position].as_py() or "" for column in self.columns]


def column_letters(position: int) -> str:
    rest, last = divmod(position, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)
