"""A caller's cells as numbers or as labels, whatever type they came in."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from .parts import Array

# Among labels only these spellings are gaps: "None" may be a catalyst, and "Na" is sodium.
LABEL_GAPS = ("NA", "N/A", "n/a", "n.a.", "N.A.", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "-", "--", "–", "—")
NUMBER_GAPS = re.compile(
    r"n[./]? ?[admr]\.?|-?nan|null|none|missing|unknown|no data|k\.a\.|#n/a|#nv|<na>|[-–—−_./?]{1,3}"
    r"|not (?:available|applicable|determined|measured|reported|given|analy[sz]ed)",
    re.IGNORECASE,
)
# In 1,234 the comma could as well group thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+,(?:\d{1,2}|\d{4,})|0,\d+)")


def as_numbers(cells: Any) -> tuple[Array, dict[int, str]]:
    """Floats with NaN for gaps, and by position the cells that are no number."""
    with suppress(TypeError, ValueError, OverflowError):
        values = np.asarray(cells)
        if values.ndim == 1 and values.dtype.kind in "fiub":
            return values.astype(float, copy=False), {}
    values, unreadable = np.full(len(cells), np.nan), {}
    for position, cell in enumerate(cells):
        text = "" if cell is None else str(int(cell) if isinstance(cell, bool) else cell).strip().replace("−", "-")
        if text and not NUMBER_GAPS.fullmatch(text):
            try:
                values[position] = float(
                    text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text.replace("_", "?")
                )
            except ValueError:
                unreadable[position] = text
    return values, unreadable


def label_key(cell: Any) -> str:
    """What two spellings of one label share: case, spacing and a closing period go, and 1.0 is 1. Empty for a gap."""
    text = "" if cell is None else " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return "" if text in LABEL_GAPS else re.sub(r"^(-?\d+)\.0+$", r"\1", text.casefold()).removesuffix(".")
