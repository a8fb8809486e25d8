"""Tidying the text of cells and headers, and comparing labels."""

import re
import unicodedata
from typing import Any

import numpy as np

from .parts import Array

# Among labels only these spellings are gaps: "None" may be a catalyst, and "Na" is sodium.
LABEL_GAPS = ("NA", "N/A", "n/a", "n.a.", "N.A.", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "-", "--", "–", "—")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_INVISIBLE = dict.fromkeys([0x200B, 0x2060, 0xFEFF, 0xAD]) | dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], " ")


def label_key(cell: Any) -> str:
    """The key by which a label is compared: without case, spacing or a closing period, and with 1.0 as 1.

    Args:
        cell: A label of any type. A gap gives the empty key.
    """
    text = "" if cell is None else " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return "" if text in LABEL_GAPS else re.sub(r"^(-?\d+)\.0+$", r"\1", text.casefold()).removesuffix(".")


def distinct_texts(cells: Any) -> tuple[list[str], Array]:
    """The distinct texts of a column's `cells`, and each cell's position among them. None has the empty text."""
    if hasattr(cells, "factorize") and cells.dtype != object:  # Among objects, pandas takes True and 1 for one value.
        index, distinct = cells.factorize(use_na_sentinel=False)
        return list(map(str, distinct)), index
    positions: dict[str, int] = {}
    index = [positions.setdefault("" if cell is None else str(cell), len(positions)) for cell in cells]
    return list(positions), np.array(index, dtype=int)


def tidy(text: str) -> str:
    """`text` without outer spaces and invisible characters."""
    return (text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)).strip()


def tidy_name(text: str) -> str:
    """`tidy(text)` with single spaces, and with ASCII for full-width characters."""
    return " ".join((text if text.isascii() else tidy(text).translate(_HALF_WIDTH)).split())
