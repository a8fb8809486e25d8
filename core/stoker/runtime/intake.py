"""From a caller's named columns to a model's input matrix, with a note for each bad cell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .columns import Column
from .errors import StokerError
from .notes import Notes
from .parts import Array


def take_inputs(inputs: Sequence[Column], table: Mapping[Any, Any], notes: Notes) -> Array:
    """(rows, inputs) with NaN for gaps. Columns are found by the model's name or its training header."""
    x = np.full((len(notes.text), len(inputs)), np.nan)
    for j, column in enumerate(inputs):
        header = next((h for h in (column.header, column.name) if h in table), None)
        if header is None:
            if column.required:
                raise StokerError(f"The model needs the column {column.label}. Add it to the data.")
        elif column.categories is None:
            x[:, j] = _numbers(column, table[header], notes)
        else:
            x[:, j] = _codes(column, table[header], notes)
    return x


def _numbers(column: Column, cells: Any, notes: Notes) -> Array:
    values = np.asarray(cells, dtype=float)
    low, high = column.bounds
    impossible = (values < low) | (values > high) | np.isinf(values)
    notes.add(impossible, [f"{column.name} {value:g} is impossible" for value in values[impossible]], blank=True)
    return values


def _codes(column: Column, cells: Any, notes: Notes) -> Array:
    known = {label: code for code, label in enumerate(column.categories or ())}
    labels = np.asarray(cells, dtype=object)
    codes = np.array([np.nan if cell is None or cell != cell else known.get(str(cell), -1) for cell in labels])
    unseen = codes == -1
    notes.add(unseen, [f"{column.name} {label!r} was not in training" for label in labels[unseen]], outside=True)
    return codes
