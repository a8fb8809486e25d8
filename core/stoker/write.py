"""Writing a table for a user."""

import os
import sys

import pandas as pd


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    if str(path).endswith(".xlsx"):
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path or sys.stdout, index=False)
