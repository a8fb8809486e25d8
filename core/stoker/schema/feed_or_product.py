"""Whether a column, such as a heating value, describes the feedstock or the product.

A merged heading above it settles that, as does another header (`HHV` beside `char HHV`), `--target` or `--input`. So do
the values: a feedstock's stay the same over its runs, and a product's follow the settings. Otherwise Stoker asks about
a heating value, and takes an analysis for the feedstock's.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from stoker.runtime.parts import Array

Origin = Literal["feedstock", "product", ""]

PRODUCT_WORDS = re.compile(r"(?<![a-z])(?:(?:bio|hydro)?char|products?|outputs?|torrefied|syngas)(?![a-z])", re.I)
_GAS_WORD = re.compile(r"(?<![a-z])gas(?![a-z])", re.I)
_FEED_WORDS = re.compile(r"(?<![a-z])(?:feed(?:stock)?s?|raw|biomass|inputs?)(?![a-z])", re.I)
_MOST_ROWS = 2000


def origin_by_headings(headings: Sequence[str]) -> Origin:
    text = " ".join(headings)
    if PRODUCT_WORDS.search(text) or _GAS_WORD.search(text):
        return "product"
    return "feedstock" if _FEED_WORDS.search(text) else ""


def origin_by_values(values: Array, keys: Iterable[Array], settings: Sequence[Array]) -> Origin:
    """A feedstock's value stays the same from run to run of that feedstock, and a product's follows the settings.

    Each of `keys` may tell one feedstock from another: a name, or an analysis.
    """
    rows = np.flatnonzero(np.isfinite(values))[:_MOST_ROWS]
    best = None
    for key in keys:
        blocks = pd.factorize(key[rows])[0]
        shared = (blocks >= 0) & (np.bincount(blocks + 1)[blocks + 1] > 1)
        if shared.sum() >= max(4, len(rows) / 3):
            offsets = _within(values[rows[shared]], blocks[shared])
            steady = np.mean(np.abs(offsets) <= 1e-9 * np.abs(values[rows]).max())
            closeness = (steady, -offsets.std())
            if best is None or closeness > best[0]:
                best = (closeness, rows[shared], blocks[shared], offsets)
            if steady == 1:
                break
    if best is None:
        return ""
    (steady, _), rows, blocks, offsets = best
    moves = [np.nan_to_num(_within(setting[rows], blocks)) for setting in settings]
    moves = [move for move in moves if np.abs(move).max() > 1e-9]
    if steady >= 0.7:
        return "feedstock" if moves else ""
    freedom = len(rows) - len(np.unique(blocks)) - 1
    if freedom < min(np.isfinite(values).sum(), _MOST_ROWS) / 2:
        return ""  # Analyses that agree only here and there do so by chance.
    followed = max((abs(np.corrcoef(offsets, move)[0, 1]) for move in moves), default=0.0)
    return "product" if followed > 0.6 and followed**2 * freedom > 16 * (1 - followed**2) else ""


def _within(values: Array, blocks: Array) -> Array:
    """Each value less its block's mean."""
    given = ~np.isnan(values)
    return values - (np.bincount(blocks, np.where(given, values, 0.0)) / np.bincount(blocks, given).clip(1))[blocks]
