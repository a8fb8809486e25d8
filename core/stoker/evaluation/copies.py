"""Which rows are copies of one measurement, though they were rounded, converted or partly left blank.

Two rows are near-copies if each cell that both have agrees, and they are far closer to each other than the rows around
them would be by chance. The first test keeps the runs of a designed experiment apart, and the second the rows of a slow
log or a dense table.

Cells agree if one is the other rounded, or if they are within 2% of their value or 5% of their column's standard
deviation (twice that if the targets are equal). The rule can miss a copy that lacks over a quarter of its inputs, one
of more than eight copies, and about 1 in 500 in tables of over 2,000 rows. Name such rows with `--sample`.
"""

from collections.abc import Sequence

import numpy as np

from stoker.evaluation.compositions import connect, spread
from stoker.evaluation.neighbours import nearest_rows
from stoker.evaluation.samples import find_rows, row_codes
from stoker.runtime import Array, Column

_NEIGHBOURS = 8
_FALSE_DISCOVERIES, _MOST_CHANCE = 0.02, 0.1
_CHANCE_OF_ROUNDING = 0.01
"""About how often two close rows differ only as a number and its rounded form do, without being copies."""
_JITTER_OF_SPREAD, _JITTER_OF_VALUE, _MOST_OF_SPREAD = 0.05, 0.02, 0.75
_MOST_MISSING = 0.25
_CELLS_AT_ONCE = 500_000


def copy_codes(x: Array, y: Array, inputs: Sequence[Column] = ()) -> Array:
    """A code for each row, which its copies and near-copies share.

    Args:
        x: The inputs or spectra.
        y: The measurements.
        inputs: The columns of `x`, if some are categories.
    """
    codes = row_codes(np.hstack([x, y]))
    firsts = np.unique(codes, return_index=True)[1]
    one, other = _near_copies(x[firsts], y[firsts], inputs)
    if not len(one):
        return codes
    rows = np.arange(len(firsts))
    return connect(np.concatenate([rows, one]), np.concatenate([rows, other]))[codes]


def find_copies(x: Array, y: Array, among_x: Array, among_y: Array, inputs: Sequence[Column] = ()) -> Array:
    """Find rows in another table by the rule of `copy_codes`.

    Args:
        x: The inputs of the rows to find.
        y: Their measurements.
        among_x: The other table's inputs, in the same columns.
        among_y: Its measurements.
        inputs: The columns of `x`, if some are categories.

    Returns:
        For each row, a position in the other table, or -1. An equal row comes before a near-copy, and of several
        the last counts.
    """
    backwards = np.arange(len(among_x) - 1, -2, -1)  # -1 stays -1.
    found = backwards[find_rows(np.hstack([x, y]), np.hstack([among_x, among_y])[::-1])]
    if (found >= 0).all():
        return found
    given = ~np.isnan(x).all(axis=0)
    inputs = [inputs[j] for j in np.flatnonzero(given).tolist()] if inputs else ()
    codes = copy_codes(np.vstack([among_x, x])[:, given], np.vstack([among_y, y]), inputs)
    last = np.full(codes.max() + 1, -1)
    np.maximum.at(last, codes[: len(among_x)], np.arange(len(among_x)))
    return np.where(found < 0, last[codes[len(among_x) :]], found)


def _near_copies(x: Array, y: Array, inputs: Sequence[Column]) -> tuple[Array, Array]:
    """The two positions of each pair of near-copies, among distinct rows."""
    cells, width = np.hstack([x, y]), x.shape[1]
    if len(cells) < 3 or not width:
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int)
    scale = spread(cells)
    labels = [j for j, column in enumerate(inputs) if column.categories is not None]
    points = (cells - np.ma.masked_invalid(cells).mean(axis=0).filled(0.0)) / scale
    # Coarsely written measurements are often equal by chance, so no two rows are closer than their last digit.
    digit = np.fmin.reduce(_last_digit(y), initial=np.inf) / scale[width:]
    one, other, chance = _chance_neighbours(points, float(digit.min(initial=np.inf)) / 2 / np.sqrt(cells.shape[1]))

    for part in np.array_split(np.arange(len(one)), 1 + len(one) * cells.shape[1] // _CELLS_AT_ONCE):
        a, b = cells[one[part]], cells[other[part]]
        agree, rounded = _agreement(a, b, scale, width)
        agree &= ~(np.abs(a - b)[:, labels] > 0).any(axis=1)
        chance[part] = np.where(agree, chance[part] * np.where(rounded, _CHANCE_OF_ROUNDING, 1), np.inf)

    # A bound on the share of false finds, after Benjamini and Hochberg: the more rows have a copy, the less
    # evidence each one needs.
    least = np.full(len(cells), np.inf)
    np.minimum.at(least, one, chance)
    with_copy = np.arange(1, len(cells) + 1)
    limits = np.minimum(_FALSE_DISCOVERIES * with_copy / with_copy[::-1], _MOST_CHANCE)
    limit = limits[np.sort(least) <= limits].max(initial=0.0)
    # That many rows have one copy does not make a second one likely.
    copied = chance <= np.where(chance <= np.minimum(least[one], least[other]) * (1 + 1e-6), limit, limit / 10)
    return one[copied], other[copied]


def _chance_neighbours(points: Array, least_distance: float) -> tuple[Array, Array, Array]:
    """Pairs of close rows, and how many rows would be that close by chance, judging by the rows around them."""
    count = min(_NEIGHBOURS, len(points) - 1)
    found, distances = nearest_rows(points, count)
    distances = distances.clip(max(least_distance, 1e-7), 1e3)
    outer, middle = distances[:, -1], distances[:, (count - 1) // 2]
    # The number of rows within a distance grows as that distance to the power of the data's own dimension.
    dimension = np.clip(np.log(2) / (np.median(np.log(outer / middle)) + 1e-9), 1, min(points.shape[1], 8))
    one, rank = np.nonzero((distances < np.minimum(outer[:, None] / 2, _MOST_OF_SPREAD)) & (found >= 0))
    other, gaps = found[one, rank], np.isnan(points).sum(axis=1)
    power = np.maximum(dimension - np.abs(gaps[one] - gaps[other]), 1)
    return one, other, count * (distances[one, rank] / np.minimum(outer[one], outer[other])) ** power


def _agreement(a: Array, b: Array, scale: Array, width: int) -> tuple[Array, Array]:
    """For each pair of rows, whether all cells agree, and whether rounding alone explains every difference.

    The first `width` columns are inputs, and `scale` has each column's standard deviation.
    """
    difference, size, shared = np.nan_to_num(np.abs(a - b)), np.fmax(np.abs(a), np.abs(b)), ~np.isnan(a + b)
    digits, is_input = np.stack([_last_digit(a), _last_digit(b)]), np.arange(a.shape[1]) < width
    equal = ~(difference > 1e-9 * size)
    rounded = equal | (difference <= 0.55 * digits.max(axis=0))
    # Equal measurements with many digits seldom arise by chance, so their inputs may differ twice as much.
    same_result = equal[:, width:].all(axis=1) & (digits.max(axis=0) < 0.02 * scale)[:, width:].any(axis=1)
    jittered = difference / (1 + same_result[:, None]) <= np.maximum(_JITTER_OF_SPREAD * scale, _JITTER_OF_VALUE * size)
    # Two short numbers, where most inputs are equal, are two levels of a setting, unless the measurements agree.
    most_equal = equal[:, :width].mean(axis=1, keepdims=True) >= 0.5
    levels = is_input & most_equal & (digits.min(axis=0) > 1e-3 * size) & (difference > 0.005 * size)
    levels &= ~(same_result[:, None] | (rounded & rounded[:, width:].all(axis=1, keepdims=True)))
    agree = ((rounded | jittered) & ~levels & (difference <= _MOST_OF_SPREAD * scale)).all(axis=1)
    missing = (np.isnan(a) != np.isnan(b))[:, :width].sum(axis=1)
    comparable = shared[:, :width].any(axis=1) & shared[:, width:].any(axis=1)
    return agree & comparable & (missing <= max(1, _MOST_MISSING * width)), rounded.all(axis=1)


def _last_digit(values: Array) -> Array:
    """The place of each value's last digit: 0.01 for 3.25, and 10 for 820 and for 800. At most 8 digits count."""
    size = np.where(values == 0, 1.0, np.abs(values))
    first = 10 ** np.floor(np.log10(size * (1 + 1e-12)))
    place = first * 1e-7
    for power in range(-6, 1):
        multiples = size / (first * 10.0**power)
        place = np.where(np.abs(multiples - multiples.round()) < 1e-12 * multiples, first * 10.0**power, place)
    return np.where((place == first) & (first >= 10), first / 10, place)
