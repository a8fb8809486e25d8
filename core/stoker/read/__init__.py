"""From a file as a laboratory saved it to a table of named columns."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from stoker.read.table import Table

__all__ = ["Table", "read_table"]


def read_table(
    data: str | os.PathLike[str] | pd.DataFrame, *, sheet: str | None = None, spectral: bool = False
) -> Table:
    if isinstance(data, pd.DataFrame):
        frame, source, first = data, "DataFrame", 1
    else:
        path = Path(data)
        frame = pd.read_excel(path, sheet or 0, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv(path)
        source, first = path.name, 2
    frame = frame.rename(columns=str)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    return Table(frame, np.arange(len(frame)) + first, source)
