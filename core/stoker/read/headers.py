"""Giving each column one header of its own.

A row of units is joined to the names, as in `T (°C)`. A repeated name takes the heading above it, as in `Char / C`, or
else becomes `C #2`. A blank header becomes `Column B`. Two tables side by side are read as one.
"""

import re
from collections import Counter
from collections.abc import Sequence

from stoker.read.grid import Grid
from stoker.read.layout import Layout
from stoker.runtime.texts import tidy_name
from stoker.runtime.units import common_unit

Parts = tuple[str, ...]
"""A column's headings from the top, then its own name with its unit. Empty when it has no name."""

BLANK_HEADER = re.compile(r"Column [A-Z]+|Unnamed: \d+")


def header_parts(grid: Grid, layout: Layout) -> list[Parts]:
    """The `Parts` of each column of `grid`, from the header rows in `layout`."""
    width = len(grid.columns)
    units = [[tidy_name(text) for text in grid.row(position)] for position in layout.units]
    rows = [[tidy_name(text) for text in grid.row(position)] for position in layout.names]
    has_merges = any(top in layout.names and right > left for (top, left), (_, right) in grid.merged)
    starts: set[int] = set()
    for level, (position, row) in enumerate(zip(layout.names, rows, strict=True)):
        starts |= {j for j, text in enumerate(row) if text}
        for (top, left), (bottom, right) in grid.merged:
            if top <= position <= bottom and left < width:
                row[left : right + 1] = [row[left]] * len(row[left : right + 1])
        if not has_merges:
            # Saved as CSV, a merged heading is its first cell and then blanks.
            lower = rows[level + 1 :] + units
            for j in range(1, width):
                if j not in starts and any(below[j] for below in lower):
                    row[j] = row[j - 1]
    parts = []
    for j in range(width):
        names = list(dict.fromkeys(row[j] for row in rows if row[j]))
        unit = " ".join(_bare(row[j]) for row in units if row[j] not in names).strip()
        if names and not re.fullmatch(r"(?i)[-–— ]*|units?:?", unit) and not _states(names[-1], unit):
            names[-1] += f" ({unit})"
        parts.append(tuple(names))
    return parts


def _states(name: str, unit: str) -> bool:
    """Whether a name already has this unit in brackets, in any spelling."""
    stated = re.findall(r"[(\[]([^()\[\]]+)[)\]]", name)
    return f"({unit})" in name or any((common_unit(each) or each) == (common_unit(unit) or unit) for each in stated)


def _bare(unit: str) -> str:
    return unit[1:-1].strip() if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", unit) else unit


def unique_headers(parts: Sequence[Parts], positions: Sequence[int]) -> tuple[list[str], dict[str, Parts]]:
    """A unique header for each of `parts`, and `Table.headings`. Blank ones are named by their `positions`."""
    own = [names[-1] if names else f"Column {_letters(j)}" for names, j in zip(parts, positions, strict=True)]
    counts = Counter(name.casefold() for name in own)
    wanted = [
        " / ".join(names[-2:]) if names and counts[name.casefold()] > 1 else name
        for name, names in zip(own, parts, strict=True)
    ]
    taken, seen = set(wanted), Counter[str]()
    headers, headings = [], {}
    for name, names in zip(wanted, parts, strict=True):
        header = name
        seen[name] += 1
        if seen[name] > 1:
            while (header := f"{name} #{seen[name]}") in taken:
                seen[name] += 1
        headers.append(header)
        if len(names) > 1 or (names and counts[names[-1].casefold()] > 1):
            headings[header] = names
    return headers, headings


def _letters(position: int) -> str:
    rest, last = divmod(position, 26)
    return (_letters(rest - 1) if rest else "") + chr(ord("A") + last)
