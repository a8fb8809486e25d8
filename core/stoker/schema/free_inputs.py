"""Choosing inputs where a process declares none: every column that has no other use and could explain a target.

Text columns are categories. These columns are left out, with the reason, unless `--input` names them:

- ids, row numbers, dates, fold labels, free text, and columns that are under 10% filled;
- other forms of a target, such as `log yield`, `yield sd`, or the same quantity in another unit;
- columns that a sum or a product ties exactly to a target, though the inputs stay if the target is the rightmost;
- the product's columns and all to their right, where headers tell the product from the feedstock.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np

from stoker.read import Table
from stoker.runtime.headers import readings
from stoker.runtime.texts import label_key
from stoker.schema.labels import is_date
from stoker.schema.leaks import leaking
from stoker.schema.meaning import numbers_in, own_name
from stoker.schema.remarks import Remarks
from stoker.schema.twin_analyses import product_twins

_FOLD = re.compile(r"(?:cv|k)?folds?(?:\d+|id|no|random|grouped)?|(?:data|traintest)?(?:split|set)|partition|cv")
_ID = re.compile(
    r"(?:(?:sr|sl|s|serial|index|run|row|test|exp|experiment|sample|specimen|record|batch|lot|trial|entry|obs|case)/?"
    r"(?:id|no|nr|num|number|code|names?|index)?|id|no|nr|index|idx|number|name|#|unnamed/?\d+)"
)
_PROSE = re.compile(r"(?:notes?|comments?|remarks?|description|title|references?|ref|doi|url|link|authors?)\d*")
_BLANK_HEADER = re.compile(r"Column [A-Z]{1,3}")
_SPLITS = {"train", "training", "test", "testing", "validation", "val", "cal", "calibration", ""}
_MOST_LABELS, _LONGEST_LABEL, _MOST_FOLDS, _LEAST_FILLED = 100, 40, 20, 0.1
_ROW_NUMBER = "a row number"


def free_inputs(
    table: Table, targets: Sequence[str], taken: Collection[str | None], remarks: Remarks
) -> tuple[list[str], dict[str, str]]:
    """The headers of the inputs, and by header why each other free column is left out."""
    free = [header for header in table.frame.columns if header not in taken and header not in targets]
    left_out = {header: why for header in free if (why := unfit(table, header))}
    if len(left_out) == len(free):  # Then a count must be a sweep, such as a dose of 1, 2, 3...
        left_out = {header: why for header, why in left_out.items() if why != _ROW_NUMBER}
    numbers = {
        header: numbers_in(table, header)
        for header in table.frame.columns
        if header in targets or (header in free and header not in left_out and table.frame[header].dtype.kind == "f")
    }
    left_out |= product_twins(numbers, targets) | leaking(table, numbers, targets, remarks)
    return [header for header in free if header not in left_out], left_out


def unfit(table: Table, header: str) -> str:
    """Why a column cannot be an input whatever the target; empty if it can."""
    cells, reading = table.frame[header].dropna(), readings(own_name(table, header))[0]
    if len(cells) < max(1, _LEAST_FILLED * len(table.rows)):
        return "nearly empty" if len(cells) else "empty"
    if is_date(table, header):
        return "a date"
    numeric = cells.dtype.kind == "f"
    whole = numeric and not np.modf(cells.to_numpy())[0].any()
    if (whole or not numeric) and not reading.unit:
        counts_folds = not numeric or (cells.min() <= 1 and cells.max() <= _MOST_FOLDS)
        if (_FOLD.fullmatch(reading.key) and counts_folds) or re.match(r"(?i)fold[\s_-]", header):
            return "a fold label"
        # In capitals, NO may be a chemical formula.
        is_id = _ID.fullmatch(reading.key) and (reading.name != "NO" or cells.is_monotonic_increasing)
        if is_id or re.search(r"(?i:[\s_.-](?:id|no\.?|nr\.?))$|[a-z]I[Dd]$", header):
            return "an id"
        steps = np.diff(cells.to_numpy()) if whole else np.zeros(1)
        if len(cells) > 5 and (steps > 0).all() and np.mean(steps == 1) >= 0.7:
            return _ROW_NUMBER
    if numeric:
        return ""
    labels = {label_key(str(cell)) for cell in cells.unique()}
    if labels <= _SPLITS:
        return "a fold label"
    wordy = np.mean([len(label) for label in labels]) > _LONGEST_LABEL
    if _PROSE.fullmatch(reading.key) or wordy or len(labels) > min(_MOST_LABELS, max(len(cells) / 2, 1)):
        return "free text or an id"
    return "text with no header" if _BLANK_HEADER.fullmatch(header) else ""
