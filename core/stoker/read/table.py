"""A table as it was read, before any column is given a meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stoker.match.dataset import Finding
from stoker.runtime.parts import Array


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    rows: Array
    source: str
    findings: Sequence[Finding] = ()
    unreadable: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def text(self, header: str) -> Array:
        return (
            self.frame[header]
            .map(lambda c: "" if pd.isna(c) else f"{c:.15g}" if isinstance(c, float) else str(c))
            .to_numpy(object)
        )

    def original(self, header: str) -> pd.Series:
        return self.frame[header]

    def holds_dates(self, header: str) -> bool:
        return self.frame[header].dtype.kind == "M"

    def times(self, header: str) -> Array:
        return pd.to_datetime(self.frame[header]).to_numpy("datetime64[us]")

    def filled_down(self, header: str) -> "Table":
        return replace(self, frame=self.frame.assign(**{header: self.frame[header].ffill()}))

    def take(self, keep: Array) -> "Table":
        positions = np.arange(len(self.rows))[keep]
        return replace(self, frame=self.frame.iloc[positions], rows=self.rows[positions])
