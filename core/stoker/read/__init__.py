"""From a file as a laboratory saved it to a table of named columns."""

import os
from pathlib import Path

import pandas as pd

from stoker.read.files import read_file
from stoker.read.scans import Scans, bands_of, transposed
from stoker.read.sheets import table_of_frame
from stoker.read.table import Table
from stoker.runtime import StokerError

__all__ = ["Table", "read_table"]


def read_table(
    data: str | os.PathLike[str] | pd.DataFrame, *, sheet: str | None = None, spectral: bool = False
) -> Table:
    """Read a file, a folder of scans or a DataFrame.

    `sheet`, or a path that ends in `#SHEET`, chooses among sheets, instruments or signals. With `spectral`,
    spectra come back with one row a scan however the file holds them.
    """
    if isinstance(data, pd.DataFrame):
        table = table_of_frame(data)
        return scans.table(table.source) if spectral and (scans := transposed(table, sheet)) else table
    if not isinstance(data, str | os.PathLike):
        raise StokerError(f"Data is a file's path or a pandas DataFrame, not a {type(data).__name__}.")
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (Path.expanduser raises on Excel's ~$ files)
    file, _, named = str(path).rpartition("#")
    if not os.path.exists(path) and os.path.isfile(file):  # noqa: PTH110, PTH113 (these never raise)
        path, sheet = Path(file), named
    if os.path.isdir(path):  # noqa: PTH112
        if not spectral:
            raise StokerError(f"{path} is a folder, and only spectra are read from folders. Name a file in it.")
        from stoker.read.folders import read_folder

        return read_folder(path, lambda inside: read_file(inside, sheet, spectral))
    content = read_file(path, sheet, spectral)
    if isinstance(content, Scans):
        return content.table(path.name)
    if spectral and content.headings:
        bands_of(content)
    return content
