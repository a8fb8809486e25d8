"""A short cut for a large text file that needs no mending: pandas' parser is the quickest there is.

The file's first lines are read the usual way. At any sign that the rest is not like them, the short cut gives up,
so it never changes the result.
"""

import re
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from stoker.read.body import summary_labels
from stoker.read.columns import labels
from stoker.read.delimited import split_text
from stoker.read.grid import Grid
from stoker.read.limits import MOST, check_shape
from stoker.read.sheets import table_of_grid
from stoker.read.table import Table, Typed
from stoker.runtime import StokerError
from stoker.runtime.cells import LABEL_GAPS

_SAMPLE_ROWS = 40
_CONVERTIBLE = re.compile(r"[-+\d.,e]*|true|false", re.IGNORECASE)


def read_clean(path: Path, raw: bytes, spectral: bool) -> Table | None:
    end = 0
    for _ in range(_SAMPLE_ROWS + 1):
        end = raw.find(b"\n", end) + 1 or len(raw)
    try:
        grid = split_text(raw[:end].decode("utf-8-sig").encode(), path.name)
        sample = table_of_grid(grid, spectral)
    except (StokerError, UnicodeDecodeError):
        return None
    width = len(grid.columns)
    is_plain = sample.frame.shape == (_SAMPLE_ROWS, width) and grid.height == _SAMPLE_ROWS + 1 and grid.lengths is None
    if not is_plain or sample.findings or sample.unreadable or sample.mark == "?" or b"\0" in raw:
        return None
    # Counting lines takes time: it is needed where a quote may hide a line's end, or a limit may be passed.
    lines = None
    if b'"' in raw or len(raw) > min(MOST["cells"], MOST["rows"] * width):
        lines = int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord("\n"))) - raw.endswith(b"\n")
        check_shape(path.name, lines, width)
    headers = sample.frame.columns.tolist()
    texts = [header for header, dtype in sample.frame.dtypes.items() if dtype != np.float64]
    # Stating a type slows pandas, so it is told only of the text that it would take for numbers or booleans.
    stated = {header: "str" for header in texts if all(map(_CONVERTIBLE.fullmatch, sample.text(header)))}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path.resolve(),
                sep=grid.separator,
                decimal=sample.mark or ".",
                header=0,
                names=headers,
                dtype=stated or None,
                na_values=["", *LABEL_GAPS],
                keep_default_na=False,
                skip_blank_lines=False,
                compression=None,
            )
    except ValueError:
        return None
    for header, dtype, expected in zip(headers, frame.dtypes, sample.frame.dtypes, strict=True):
        if header not in texts and dtype.kind == "i":
            frame[header] = frame[header].to_numpy(float)
        elif dtype != expected:
            return None
    numbers = [column.to_numpy() for header, column in frame.items() if header not in texts]
    height = len(frame)
    if lines not in (None, height) or not numbers or not _all_are_data(frame, numbers):
        return None
    # Short lines are padded silently, so gaps in the last column call for a count.
    if frame.iloc[:, -1].hasnans and raw.count(grid.separator.encode()) != (width - 1) * (height + 1):
        return None
    for header in texts:
        cells = pa.chunked_array(frame[header]).combine_chunks()
        # A few labels that repeat are each looked at once.
        distinct = cells.unique() if len(cells[:200].unique()) < 100 else cells
        if summary_labels(distinct).any():
            return None
        if labels(distinct) != distinct:
            frame[header] = pd.array(labels(cells), dtype="str")

    @cache
    def whole() -> Grid:
        return split_text(raw, path.name)

    def cells_of(position: int) -> pa.Array:
        return whole().columns[position][1:]

    rows = np.arange(height) + 2
    typed = {header: Typed(rows, partial(cells_of, j)) for j, header in enumerate(headers) if header not in texts}
    return replace(sample, frame=frame, rows=rows, typed=typed)


def _all_are_data(frame: pd.DataFrame, numbers: list[np.ndarray]) -> bool:
    """Whether every row has numbers, all finite, and the last is no note and no sum."""
    empty = np.isnan(numbers[0])
    for column in numbers:
        if np.isinf(column).any():
            return False
        if empty.any():
            empty &= np.isnan(column)
    last = frame.iloc[-4:].isna().to_numpy()
    sums = sum(column[-1] > column[-4:-1].sum() * 0.999 > 0 for column in numbers)
    return not (empty.any() or (last[-1] > last[:-1].any(axis=0)).any() or sums > len(numbers) / 2)
