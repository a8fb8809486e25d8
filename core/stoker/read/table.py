"""A table as it was read, before any column is given a meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stoker.match.dataset import Finding
from stoker.runtime.parts import Array


@dataclass(frozen=True)
class Table:
    """Data rows only: titles, empty rows, summary rows and legends are gone, and `findings` says so."""

    frame: pd.DataFrame
    """Headers are unique text. A column is float64, text or datetime64, with NaN or NaT for a gap.

    A column is float64 when most of its cells are numbers, however they were spelt; an empty one is too.
    A blank header becomes `Column B`, a units row is appended as `T (K)`, and a repeated name takes the heading
    above it, as `Biochar / C`, or else a count, as `C #2`. The index is a DataFrame's own, or counts from 0.
    """
    rows: Array
    """Each row's number as a spreadsheet shows it; from 1 for a DataFrame, a folder or transposed spectra."""
    source: str
    """The file's name without its folder, or "DataFrame"."""
    findings: Sequence[Finding] = ()
    """What the reader left out or converted. The cells in `unreadable` are not among them."""
    unreadable: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """By header and row number, the cells of float64 columns that are no number, such as `<0.1`; NaN in `frame`."""
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a header under merged headings, or a repeated one: the headings from the top, then its own name and unit."""
    duplicates: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    """By header and sample, the laboratory's repeated values, whose mean is in `frame`."""
    sample: str | None = None
    """The header by which laboratory values were joined to spectra."""

    def text(self, header: str) -> Array:
        """The cells as they were typed, `007` included, without outer spaces; empty for a gap."""
        return (
            self.frame[header]
            .map(lambda c: "" if pd.isna(c) else f"{c:.15g}" if isinstance(c, float) else str(c))
            .to_numpy(object)
        )

    def original(self, header: str) -> pd.Series:
        """The column to copy into an output: numbers where that loses nothing, and otherwise text as typed."""
        return self.frame[header]

    def as_numbers(self, header: str) -> "Table":
        """With this column as float64 whatever it holds; its other cells go to `unreadable`."""
        return replace(self, frame=self.frame.assign(**{header: pd.to_numeric(self.frame[header], errors="coerce")}))

    def holds_dates(self, header: str) -> bool:
        """Whether most cells are dates, as a spreadsheet's own or as text."""
        return self.frame[header].dtype.kind == "M"

    def times(self, header: str) -> Array:
        """A column that `holds_dates` as datetime64[us], NaT for a gap; a `StokerError` if unreadable or ambiguous."""
        return pd.to_datetime(self.frame[header]).to_numpy("datetime64[us]")

    def filled_down(self, header: str) -> "Table":
        """With each gap in this column taking the cell above: for a study named on its block's first row only."""
        return replace(self, frame=self.frame.assign(**{header: self.frame[header].ffill()}))

    def take(self, keep: Array) -> "Table":
        """The rows of a mask, or at some positions."""
        positions = np.arange(len(self.rows))[keep]
        return replace(self, frame=self.frame.iloc[positions], rows=self.rows[positions])
