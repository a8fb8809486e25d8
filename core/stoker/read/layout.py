"""Finding the header among titles, export details and data."""

import re
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from stoker.read.grid import Grid
from stoker.runtime import StokerError
from stoker.runtime.cells import EMPTY, FIGURES, NUMBER, TEXT, Cell, is_unit, read_cell
from stoker.runtime.texts import tidy_name

_DEEPEST_HEADER = 1000
_CONVINCING_ROWS = 8
_MOST_HEADINGS = 3
_SHORTEST_NM = 150


@dataclass(frozen=True)
class Layout:
    """The positions of a sheet's header rows and units rows."""

    names: list[int]
    """The header's rows from the top: headings, then the columns' own names. Empty if the file has no header."""
    units: list[int]
    start: int
    """The first row below the header."""


@dataclass(frozen=True)
class _Row:
    texts: list[str]
    cells: list[Cell]

    def having(self, *kinds: int) -> set[int]:
        return {j for j, cell in enumerate(self.cells) if cell.kind in kinds}

    @cached_property
    def filled(self) -> list[str]:
        return [text for text in self.texts if text]

    @property
    def numbers(self) -> list[float]:
        return [cell.comma if np.isnan(cell.point) else cell.point for cell in self.cells if cell.kind == NUMBER]

    @cached_property
    def is_detail(self) -> bool:
        """Whether the row is an export detail, such as `Operator:, Ana`."""
        keys = {j for j, text in enumerate(self.texts) if text.endswith((":", "="))}
        return (
            bool(keys & set(sorted(self.having(TEXT))[:2]))
            and len(self.filled) <= 5 * len(keys) + 1
            and len(keys) < max(2, len(self.filled))
        )


def table_layout(grid: Grid) -> Layout:
    """Where the header of a table of runs is in `grid`. Raises `StokerError` if there is none."""
    layout = _Sheet(grid).layout(least_gap=1)
    if not layout.names:
        raise StokerError(
            f"{grid.source} has no header above its numbers in row {layout.start + 1}. Add a row of names."
        )
    return layout


def spectra_layout(grid: Grid) -> Layout:
    """Where the header of spectra is in `grid`. A file of one scan often has none."""
    return _Sheet(grid).layout(least_gap=0)


class _Sheet:
    """Searches for the header in a sheet's first 24 and last 8 columns. Rows are parsed on demand."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.columns = grid.columns if len(grid.columns) <= 32 else [*grid.columns[:24], *grid.columns[-8:]]
        self.depth = min(grid.height, _DEEPEST_HEADER)
        self._rows: dict[int, _Row] = {}
        sample = [self[i] for i in {*range(min(grid.height, 6)), *range(grid.height - 1, 0, -(grid.height // 7 + 1))}]
        counts = sorted(len(row.having(NUMBER, FIGURES)) for row in sample)
        # The median by weight, which a few rows of export details do not move.
        self.usual = int(np.repeat(counts, counts)[sum(counts) // 2]) if any(counts) else 0
        data = [row for row in sample if len(row.having(NUMBER, FIGURES)) > self.usual / 2]
        self.numeric = {
            j
            for j in range(len(self.columns))
            if (kinds := [row.cells[j].kind for row in data])
            and kinds.count(NUMBER) + kinds.count(FIGURES) >= max(1, kinds.count(TEXT))
        }

    def __getitem__(self, position: int) -> _Row:
        if position not in self._rows:
            inside = 0 <= position < self.grid.height
            texts = [tidy_name(column[position].as_py() or "") if inside else "" for column in self.columns]
            self._rows[position] = _Row(texts, [read_cell(text) for text in texts])
        return self._rows[position]

    def layout(self, least_gap: int) -> Layout:
        """A row of wavelengths replaces a header of names only if `least_gap` rows lie between them."""
        header = self._named_header()
        first = next((i for i in range((-1 if header is None else header) + 1, self.depth) if self._is_data(i)), None)
        if first is not None and self._is_numbered_header(first, header, least_gap):
            return self._layout_around(first, with_headings=False)
        if header is not None:
            return self._layout_around(header)
        if first is not None:
            return Layout([], [], first)
        widths = [len(self[i].filled) for i in range(min(self.depth, 30))]
        return self._layout_around(next(i for i, width in enumerate(widths) if width >= max(widths) * 0.6))

    def _is_data(self, position: int) -> bool:
        row = self[position]
        values = len(row.having(NUMBER, FIGURES) & self.numeric)
        if values >= max(2, self.usual):
            return True
        return values > self.usual / 2 and values >= len(row.having(TEXT) & self.numeric) and not row.is_detail

    def _names(self, position: int) -> int:
        """How many different names a row has, or 0 if it does not stand over the numbers as a header does."""
        row = self[position]
        words = row.having(TEXT) & self.numeric
        if len(words) < len(self.numeric) / 2 or len(words) <= len(row.having(NUMBER, FIGURES)) or row.is_detail:
            return 0
        if len({row.texts[j] for j in words}) < min(2, len(words)) or (words == {0} and len(self.numeric) > 1):
            return 0
        return (
            0
            if self[position + 1].is_detail and not (self._is_units(position + 1) or self._is_data(position + 1))
            else len(set(row.filled))
        )

    def _is_better_header(self, position: int, above: int) -> bool:
        """Whether this row has more names than the one above, which is then a heading or an export detail."""
        names = self._names(position) + (not self[position].texts[0])
        return (
            names > self._names(above)
            or (names == self._names(above) and len(self[above].filled) != names)
            or names == 2
        )

    def _is_data_with_words(self, position: int) -> bool:
        """Whether the row's id is numbered like the next row's, as in `S1, lost` over `S2, 7.5`."""
        ids = [re.sub(r"\d+", "0", self[i].texts[0]) for i in (position, position + 1)]
        return ids[0] == ids[1] and "0" in ids[0]

    def _named_header(self) -> int | None:
        """The first row of names with data under it, unless a much longer table starts below."""
        support: dict[int, int] = {}
        current = None
        for position in range(self.depth):
            if self._names(position):
                if current is None:
                    current = position
                elif self[position].texts != self[current].texts and not self._is_units(position):
                    restarts = not self[position - 1].filled or len(self[position].filled) > len(self[current].filled)
                    lower = not support[current] and self._is_better_header(position, current)
                    if (restarts or lower) and not self._is_data_with_words(position):
                        current = position
                support.setdefault(current, 0)
            elif self._is_data(position):
                if current is not None:
                    support[current] += 1
                    if support[current] >= _CONVINCING_ROWS:
                        break
                elif all(self._is_data(position + step) for step in range(1, 4)):
                    return None
        most = max(support.values(), default=0)
        if not most:
            return current
        return next(position for position, rows in support.items() if rows > most / 4)

    def _is_numbered_header(self, position: int, header: int | None, least_gap: int) -> bool:
        """Whether what looks like the first row of data holds wavelengths, or the numbers of samples."""
        row = self[position]
        numbers = row.numbers
        below = next((self[i].numbers for i in range(position + 1, position + 4) if self[i].numbers), [0.0])
        distinct = len(set(numbers)) > max(1, 0.8 * len(numbers))
        wavelengths = distinct and min(numbers) >= _SHORTEST_NM > median(below) and min(numbers) > min(below) * 2
        steps = np.sign(np.diff(numbers))
        ordered = len(numbers) >= 8 and abs(steps.sum()) == len(steps)
        if header is not None:
            return wavelengths and ordered and header < position - least_gap
        unlike_data = row.having(TEXT, EMPTY) & self.numeric & self[position + 1].having(NUMBER)
        return wavelengths or ordered or bool(unlike_data)

    def _is_units(self, position: int) -> bool:
        row = self[position]
        units = [text for text in row.filled if is_unit(text)]
        if all(text in "-–—" for text in units):
            return 0 < len(units) == len(row.filled)
        if len(row.having(NUMBER, FIGURES)) > len(units) / 3:
            return False
        repeats = len(set(row.filled)) < len(row.filled) and len(set(units) - {"C", "F", "K"}) > 1
        above = self[position - 1].filled
        return len(units) > len(row.filled) * (0.3 if repeats and len(set(above)) == len(above) else 0.5)

    def _is_heading(self, position: int) -> bool:
        """Whether a row directly over the header groups its columns, as a title or an export detail does not."""
        row = self[position]
        words = row.having(TEXT)
        if not words or row.having(NUMBER, FIGURES) or row.is_detail or row.filled[0].startswith(("#", "*")):
            return False
        left = min(set(range(len(self.columns))) - self[position + 1].having(EMPTY) | words)
        for (top, first), (_, last) in self.grid.merged:
            if top == position and last > first:
                return len(words) > 1 or first > left or last < len(self.grid.columns) - 1
        return words != {left} and (words != {left, left + 1} or self._is_units(position + 1))

    def _layout_around(self, header: int, with_headings: bool = True) -> Layout:
        rows, between = [header], self[header + 1]
        if not between.having(NUMBER, FIGURES) and not self._is_units(header + 1) and self._is_units(header + 2):
            # A control system's export has tags, descriptions and units. A description serves as a heading.
            return Layout([header + 1, header] if between.filled else [header], [header + 2], header + 3)
        while len(rows) < 3 and self._is_units(rows[-1] + 1):
            rows.append(rows[-1] + 1)
        while with_headings and header - rows[0] < _MOST_HEADINGS and self._is_heading(rows[0] - 1):
            rows.insert(0, rows[0] - 1)
        start = rows[-1] + 1
        units: list[int] = []
        while len(rows) > 1 and self._is_units(rows[-1]):
            units.insert(0, rows.pop())
        return Layout(rows, units, start)
