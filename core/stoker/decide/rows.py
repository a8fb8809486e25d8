"""A user's table of feedstocks or of candidate samples, with a name for each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stoker.match.prediction import read_for_model
from stoker.model import Model
from stoker.runtime.notes import Notes
from stoker.runtime.parts import Array

_SAMPLE_HEADER = re.compile(r"(sample|specimen|pellet)?[\s_.-]*(id|name|no|number|code)?", re.IGNORECASE)


@dataclass(frozen=True)
class GivenRows:
    x: Array
    y: Array
    known: Array
    notes: Notes
    numbers: Array
    """As in the file."""
    names: Sequence[str]
    samples: Array
    """Equal for the replicates of one sample."""
    source: str
    remarks: Sequence[str]


def read_rows(model: Model, data: Any, sheet: str | None = None) -> GivenRows:
    """Rows are named by a column of sample ids, else by the first column of text that is not an input."""
    reading = read_for_model(model, data, sheet)
    frame = reading.table.frame
    used = {name for column in (*model.inputs, *model.targets) for name in (column.name, column.header)}
    trained = model.record.get("options", {}).get("sample")
    ids = [header for header in frame if header == trained or (header not in used and _SAMPLE_HEADER.fullmatch(header))]
    texts = [header for header, kind in frame.dtypes.items() if header not in used and kind.kind not in "fiub"]
    cells = frame[(ids + texts)[0]] if ids + texts else [None] * len(frame)
    names = [_label(cell) or f"row {number}" for cell, number in zip(cells, reading.rows, strict=True)]
    samples = pd.factorize(pd.Series(names if ids else range(len(names))))[0]
    remarks = list(getattr(reading, "remarks", ()))
    return GivenRows(
        reading.x, reading.y, reading.known, reading.notes, reading.rows, names, samples, reading.table.source, remarks
    )


def _label(cell: Any) -> str:
    return "" if pd.isna(cell) else f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
