"""Separating the rows of data from summaries, repeated headers, legends and notes.

A row labelled `Mean`, `SD`, `Total` or the like, and a last row with no label, are left out if their numbers are that
statistic. So a case to predict that is named `max` stays. At the end of a table of 8 or more rows, all such labelled
rows go if one of them is a statistic, or is labelled as a sum or a spread. A second table below, with other headers, is
left out with a warning.
"""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stoker.read.cells import end_bytes, matching
from stoker.read.findings import Finding, row_list
from stoker.runtime.cells import EMPTY, FIGURES, NUMBER, TEXT, ParsedColumn
from stoker.runtime.parts import Array
from stoker.runtime.texts import tidy_name

_STATISTIC = (
    r"(?:grand |sub-?|overall |column )?(?:totals?|sum|summe|gesamt|mean|average|avg|mittelwert|moyenne|promedio|"
    r"m[eé]dia|median|min(?:imum)?|max(?:imum)?|s\.?d|std?\.? ?(?:dev(?:iation)?)?"
    r"|standard (?:deviation|error)|variance|range|count|rsd|cv|平均值?|合计|合計|总计|最大值|最小值|标准差)"
    r"\.?(?: values?)?(?: ?\(.*\)| ?± ?sd)? ?:?"
)
_SUMMARY_LABEL = rf"(?i)^\s*{_STATISTIC}\s*$"
_CASE = re.compile(r"(?:min|max|mean|average|avg|median)", re.IGNORECASE)
_NOTE = re.compile(r"[*†‡`]|# |(?:notes?|sources?|legend|end)\b|\S+ \S+ \S+ \S+ \S|.*[:=] ", re.IGNORECASE)
_SUMMARIES: Sequence[Callable[..., Any]] = (
    np.nansum,
    np.nanmean,
    lambda values, axis: np.nanstd(values, axis, ddof=1),
    np.nanstd,
    np.nanmedian,
    np.nanmin,
    np.nanmax,
)
_ROWS_WORTH_A_SUMMARY = 8


def _summary_labels(cells: pa.Array) -> Array:
    """Which cells are a word such as "Mean"."""
    _, last = end_bytes(cells)
    if ((last >= ord("0")) & (last <= ord("9"))).all():  # Ids and times are many, and end in a digit.
        return np.zeros(len(cells), dtype=bool)
    return matching(cells, _SUMMARY_LABEL)


class DataRows:
    """Finds the data among the `rows` under `header_rows`. `keep` marks them, and `findings` reports the others."""

    def __init__(self, columns: Sequence[ParsedColumn], rows: Array, header_rows: Sequence[Sequence[str]]) -> None:
        self.columns, self.rows = columns, rows
        self.findings: list[Finding] = []
        self.kinds = kinds = np.array([column.kinds for column in columns])
        self.blank: Array = np.asarray(~kinds.any(axis=0))
        self.keep = ~self.blank
        self.numeric = np.array([column.is_numeric and column.counts[NUMBER] > 0 for column in columns])
        if not self.numeric.any():
            return
        inside = kinds[self.numeric]
        self.values = ((inside == NUMBER) | (inside == FIGURES)).sum(axis=0, dtype=np.int32)
        self.words = (inside == TEXT).sum(axis=0, dtype=np.int32)
        self.usual = np.median(self.values[self.values > 0])
        if any(column.counts[TEXT] for column in columns):
            self._drop_headers(header_rows)
        summaries = self._summaries()
        self._drop(summaries, "Summary rows, such as a mean or a total, were left out: {rows}.")
        self._drop(self._notes(summaries), "Notes or a legend under the data were left out: {rows}.")

    def _drop(self, cells: Array, message: str, serious: bool = False) -> None:
        if (cells := cells & self.keep).any():
            self._report(cells, message, serious)
            self.keep &= ~cells

    def _report(self, cells: Array, message: str, serious: bool) -> None:
        rows = self.rows[cells]
        self.findings.append(Finding(message.format(rows=row_list(rows)), rows.tolist(), serious))

    def _texts(self, position: int) -> list[str]:
        return [tidy_name(column.cells[position].as_py() or "") for column in self.columns]

    def _drop_headers(self, header_rows: Sequence[Sequence[str]]) -> None:
        headers = [[tidy_name(text).casefold() for text in row] for row in header_rows]
        repeats = np.zeros(len(self.rows), dtype=bool)
        suspects = self.words > self.values
        for header in headers[-1:]:  # A repeated header of wavelengths is known by its first cell.
            if header[0] and not self.numeric[0]:
                suspects |= pc.equal(self.columns[0].cells, header_rows[-1][0]).fill_null(False).to_numpy(False)
        for position in np.flatnonzero(
            suspects | (self.words > 0) & (self.kinds[0] == TEXT) & self.numeric[0]
        ).tolist():
            texts = [text.casefold() for text in self._texts(position)]
            if texts in headers:
                repeats[position] = True
            elif self._starts_a_table(position, texts, headers):
                message = f"Another table starts in row {self.rows[position]}, and was left out. "
                remedy = "If its rows are data, put them under the first table's headers."
                self._drop(np.arange(len(self.rows)) >= position, message + remedy, serious=True)
                break
        self._drop(repeats, "Rows that repeat the header were left out: {rows}.")

    def _starts_a_table(self, position: int, texts: list[str], headers: list[list[str]]) -> bool:
        names = {text for text, numeric in zip(texts, self.numeric, strict=True) if text and numeric}
        if len(names) < 2 or self.words[position] <= self.values[position] or not self.values[:position].any():
            return False
        apart = self.blank[max(position - 2, 0) : position].any()
        known = any(len(names & set(header)) > len(names) / 2 for header in headers)
        return bool((apart or known) and (self.values[position + 1 : position + 3] > 1).any())

    def _summaries(self) -> Array:
        labelled = np.zeros(len(self.rows), dtype=bool)
        misplaced = labelled.copy()
        for j, column in enumerate(self.columns):
            if column.counts[TEXT] and 0 < (found := _summary_labels(column.cells)).sum() <= max(
                8, 0.7 * self.keep.sum()
            ):
                labelled |= found
                misplaced |= found & self.numeric[j] & ~self.kinds[:j].any(axis=0)
        labelled &= self.keep
        data = np.flatnonzero(self.keep & ~labelled & (self.values > self.usual / 2))
        summaries = misplaced & labelled
        trailing = labelled & (np.arange(len(labelled)) > (data[-1] if len(data) else len(labelled)))
        for position in np.flatnonzero(trailing).tolist():
            texts = [text for text in self._texts(position) if re.search(_SUMMARY_LABEL, text)]
            is_total = any(text.casefold().startswith("total") for text in texts)
            summaries[position] |= is_total or (len(data) >= _ROWS_WORTH_A_SUMMARY and not any(map(_CASE.match, texts)))
        # "Max" may be a case to predict: it is a summary only if its numbers are, or if it ends the table beside one.
        breaks = np.flatnonzero(labelled | self.blank)
        for position in np.flatnonzero(labelled & ~summaries).tolist():
            above = data[: np.searchsorted(data, position)]
            if len(above):
                start = breaks[: np.searchsorted(breaks, above[-1])][-1:].sum()
                block = above[np.searchsorted(above, start) :]
                summaries[position] = self._summarises(position, block, _SUMMARIES) or (
                    above[-1] == data[-1] and self._summarises(position, above, _SUMMARIES)
                )
        if len(data) >= _ROWS_WORTH_A_SUMMARY and (trailing & summaries).any():
            summaries |= trailing
        elif len(data) >= _ROWS_WORTH_A_SUMMARY and trailing.any():
            message = "Labelled like a summary, but read as data since the numbers do not sum up those above: {rows}."
            self._report(trailing, f"{message} Delete such a row if it is a summary.", serious=True)
        for count in range(min(len(data) - 3, 5), 0, -1):
            # A design's corner is a row of maxima, so such rows count only beside a sum, a mean or a deviation.
            last, above = data[-count:], data[:-count]
            if all(self._is_unlabelled_summary(position, above, _SUMMARIES) for position in last) and any(
                self._is_unlabelled_summary(position, above, _SUMMARIES[:4]) for position in last
            ):
                summaries[data[-count:]] = True
                break
        return summaries

    def _is_unlabelled_summary(self, position: int, above: Array, statistics: Sequence[Callable[..., Any]]) -> bool:
        """Whether this is an unlabelled row of sums or means. Means must stand apart, unlike a design's centre."""
        if (self.kinds[:, position] >= FIGURES).any() or self.values[position] < 2:
            return False
        unnamed = (self.kinds[:, position] == EMPTY) & (self.kinds[:, above[-3:]] != EMPTY).all(axis=1)
        if self.blank[above[-1] : position].any() or (unnamed & ~self.numeric).any() or unnamed[0]:
            return self._summarises(position, above, statistics, exactly=True)
        last = np.array([column.point[[position, *above[-3:]]] for column in self.columns[:40]])
        return bool((last[:, 0] > last[:, 1:].sum(axis=1) * 0.999).mean() > 0.5) and self._summarises(
            position, above, _SUMMARIES[:1], exactly=True
        )

    def _summarises(
        self, position: int, above: Array, statistics: Sequence[Callable[..., Any]], exactly: bool = False
    ) -> bool:
        columns = [column for column in self.columns[:60] if column.kinds[position] == NUMBER]
        if len(above) < 2 or not columns:
            return False
        rows = np.append(above, position)
        values = np.array([np.fmin(column.point[rows], column.comma[rows]) for column in columns])
        values, claimed = values[:, :-1], values[:, -1]
        with warnings.catch_warnings(action="ignore"):
            spread = np.nanmax(values, axis=1) - np.nanmin(values, axis=1)
            varies = spread > 0
            # A summary is often rounded, but by less than the values differ.
            tolerance = np.minimum(0.1 * spread, 0.006 * np.abs(claimed) + 0.005)
            if exactly:  # To the last digit that the row shows: a typical scan is near the mean in every band.
                decimals = [len(re.sub(r"^[^.,]*[.,]?|\D.*", "", column.cells[position].as_py())) for column in columns]
                tolerance = np.minimum(tolerance, 0.51 * 0.1 ** np.array(decimals) + 1e-9 * np.abs(claimed))
            if not varies.any() or (values == claimed[:, None])[varies].all(axis=0).any():  # It is a copy of a row.
                return False
            agree = ((np.abs(statistic(values, axis=1) - claimed) <= tolerance)[varies] for statistic in statistics)
            return any(hits.mean() >= (0.9 if exactly else 0.6) for hits in agree)

    def _notes(self, summaries: Array) -> Array:
        """A mask of the notes below the last full row of data. Rows that may be data with gaps are not notes."""
        notes = np.zeros(len(self.rows), dtype=bool)
        full = np.flatnonzero(self.keep & (self.values > self.usual / 2))
        apart = summed = False
        for position in range(full[-1] + 1 if len(full) else len(notes), len(notes)):
            summed = summed or summaries[position]
            apart = apart or summed or self.blank[position]
            if self.keep[position]:
                alone = np.count_nonzero(self.kinds[:, position]) == 1 and not self.values[position]
                if apart:
                    notes[position] = self.words[position] or not self.values[position] or summed
                elif alone:
                    notes[position] = self.words[position] or _NOTE.match("".join(self._texts(position)))
        return notes
