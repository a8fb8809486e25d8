"""The feedstock that a decision is about: the values of the inputs that are not varied."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from stoker.decisions.runs import RunMaker
from stoker.decisions.settings import Setting, describe_value, of_feedstock, read_values
from stoker.model import Model
from stoker.model.columns import analysis_mask
from stoker.model.training_rows import feedstock_names, plant_rows, row_feedstocks, typical_row
from stoker.runtime import Array, StokerError
from stoker.runtime.texts import label_key

if TYPE_CHECKING:
    from stoker.schema.prediction import Reading

FeedstockLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pd.Series | Mapping[str, Any] | None

MOST_FEEDSTOCKS = 500
_LISTED = 12


class Feedstock(NamedTuple):
    name: str
    x: Array
    """A row of the model's inputs, in which the varied ones mean nothing."""
    known: bool = False
    """Whether it is a training feedstock, for a model that cannot tell by the analysis."""
    group: int = -1


class FeedstockFinder:
    """Finds the feedstocks that a user means. It keeps track of the values that it had to assume."""

    def __init__(self, model: Model, settings: Sequence[Setting], fixed: Mapping[int, float]) -> None:
        self.model, self.evidence, self.fixed = model, model.evidence, dict(fixed)
        self.varied = np.isin(np.arange(len(model.inputs)), [setting.j for setting in settings])
        self.analysis = analysis_mask(model)
        self.notes = [setting.remark for setting in settings if setting.remark]
        self.assumed = np.zeros(len(model.inputs), dtype=bool)
        self._typical = np.full(len(model.inputs), np.nan), ""

    def run_maker(self, settings: Sequence[Setting]) -> RunMaker:
        """What makes runs for the feedstocks that were found."""
        return RunMaker(self.model, settings, list(self.fixed), self.assumed)

    def moved(self, x: Array, bases: Array) -> Array:
        """A mask of the inputs that are not varied, but had to follow those that are from `bases` to the runs `x`."""
        return ~self.varied & ~np.isclose(x, bases, rtol=1e-9, atol=1e-9, equal_nan=True).all(axis=0)

    def held_note(self, moved: Array) -> list[str]:
        """A note on the assumed values that stayed as they were, if there are any."""
        x, why = self._typical
        pairs = compress(zip(self.model.inputs, x, strict=True), self.assumed & ~moved & ~np.isnan(x))
        held = ", ".join(describe_value(*pair) for pair in pairs)
        return [f"Held {why}: {held}. Change that with --set NAME=VALUE."] if held else []

    def find(self, feedstock: FeedstockLike) -> list[Feedstock]:
        if isinstance(feedstock, pd.Series):
            feedstock = pd.DataFrame([feedstock]).infer_objects()
        if isinstance(feedstock, Mapping):
            given = {name: value for name, value in feedstock.items() if not pd.isna(value)}
            self.fixed = read_values(self.model, given) | self.fixed
            feedstock = None
        if feedstock is None:
            if self.lacks_analysis:
                raise StokerError(f"Say which feedstock this is for. {self._how_to_name()}")
            return self._complete([Feedstock("", np.full(len(self.varied), np.nan))])
        if isinstance(feedstock, str) and len(rows := self._rows_called(feedstock)):
            feed = self._of_rows(rows, feedstock.strip())
            self.assumed = self._unset & ~self.analysis
            self._typical = feed.x, f"as is typical of {feed.name} in training"
            return [feed]
        if isinstance(feedstock, str) and not Path(feedstock).suffix and not os.path.exists(feedstock):  # noqa: PTH110
            raise StokerError(f"{feedstock!r} is neither a training feedstock nor a file. {self._how_to_name()}")
        return self._complete(self._of_table(feedstock))

    @property
    def lacks_analysis(self) -> bool:
        """Whether training had several feedstocks, and nothing given says which is meant."""
        several = self.model.feedstocks and len(self.model.feedstocks.compositions) > 1
        return bool(several and (self._unset & self.analysis).any() and not self.analysis[list(self.fixed)].any())

    def all_trained(self) -> list[Feedstock]:
        """Each feedstock of the training rows."""
        codes = self._feedstock_codes(self.evidence.x)
        names = feedstock_names(self.model)
        feeds = [self._of_rows(np.flatnonzero(codes == code), names[code]) for code in np.unique(codes[codes >= 0])]
        self.assumed = self._unset & ~self.analysis
        self.notes.append("No feedstock was named, so the choice is among those of the training rows.")
        return feeds

    @property
    def _unset(self) -> Array:
        return ~self.varied & ~np.isin(np.arange(len(self.varied)), list(self.fixed))

    def _feedstock_codes(self, x: Array) -> Array:
        return self.model.feedstocks.find(x) if self.model.feedstocks else np.zeros(len(x), dtype=int)

    def _rows_called(self, name: str) -> Array:
        evidence = self.evidence
        labellings: list[Any] = [
            np.array([*feedstock_names(self.model), ""], dtype=object)[self._feedstock_codes(evidence.x)],
            row_feedstocks(self.model),
            np.array([*evidence.group_names, ""], dtype=object).take(evidence.groups, mode="clip"),
            evidence.names,
            [f"row {row}" for row in evidence.rows],
        ]
        for same, labels in product((str.strip, label_key), labellings):
            if len(rows := np.flatnonzero([bool(label) and same(label) == same(name) for label in labels])):
                break
        return rows

    def _of_rows(self, rows: Array, name: str) -> Feedstock:
        x = self.evidence.x[rows]
        firsts = np.sort(np.unique(self._feedstock_codes(x), return_index=True)[1])
        # A study may hold several feedstocks. Batches of one feedstock that differ a little count as one.
        if len(firsts) > 1 and self._far_apart(x[firsts]):
            choices = _quoted([f"row {row}" for row in self.evidence.rows[rows[firsts]]])
            raise StokerError(f"{name!r} has {len(firsts)} different analyses. Name a row of the one meant: {choices}.")
        row = typical_row(x)
        base = np.where(self.analysis, x[row], self._middle(x))
        base[list(self.fixed)] = list(self.fixed.values())
        return Feedstock(name, base, True, int(self.evidence.groups[rows[row]]))

    def _far_apart(self, x: Array) -> bool:
        assert self.model.feedstocks
        spans = np.ma.masked_invalid(x[:, self.model.feedstocks.columns]).ptp(axis=0).filled(0.0)
        return bool((spans > 6 * self.model.feedstocks.tolerance).any())

    def _middle(self, x: Array) -> Array:
        """Each input's middle value that was really used, or its commonest label."""
        middle = np.full(x.shape[1], np.nan)
        for j, column in enumerate(self.model.inputs):
            if len(seen := np.sort(x[~np.isnan(x[:, j]), j])):
                commonest = column.categories is not None and np.bincount(seen.astype(int)).argmax()
                middle[j] = seen[len(seen) // 2] if column.categories is None else commonest
        return middle

    def _of_table(self, data: Any) -> list[Feedstock]:
        lenient = replace(self.model, inputs=[replace(column, required=False) for column in self.model.inputs])
        rows, names = read_named_rows(lenient, data)
        source = rows.table.source
        if len(rows.x) > MOST_FEEDSTOCKS:
            raise StokerError(f"{source} has {len(rows.x)} feedstocks, and the limit is {MOST_FEEDSTOCKS}. Split it.")
        if len(bad := np.flatnonzero(rows.notes.blank)):
            raise StokerError(f"{source}, row {rows.rows[bad[0]]}: {rows.notes.text[bad[0]]}. Correct it.")
        # The reader remarks on each input that the file lacks, but a file of feedstocks needs no settings.
        lacking = tuple(f"{source} has no column for {column.label}." for column in self.model.inputs)
        meant = tuple(compress(lacking, ~(self._unset & of_feedstock(self.model))))
        self.notes += [remark for remark in rows.remarks if not remark.startswith(meant)]
        self.notes += [f"{name}: {text}." for name, text in zip(names, rows.notes.text, strict=True) if text]
        present = ~np.isnan(rows.x).all(axis=0)
        if self.lacks_analysis and not (present & self.analysis).any():
            needed = ", ".join(self._names(self.analysis))
            raise StokerError(f"{source} has none of the feedstock's analysis. Add the columns {needed}.")
        if replaced := self._names(present & ~self._unset):
            self.notes.append(f"The values of {', '.join(replaced)} in {source} are not used: varied, or set.")
        return [Feedstock(name, x, bool(known)) for name, x, known in zip(names, rows.x, rows.known, strict=True)]

    def _complete(self, feeds: list[Feedstock]) -> list[Feedstock]:
        """A gap in a given analysis stays a gap, which widens the interval. Other gaps get the training median."""
        x = np.array([feed.x for feed in feeds])
        x[:, list(self.fixed)] = list(self.fixed.values())
        analysed = (~np.isnan(x) & self.analysis & ~self.varied).any()
        assumed = np.isnan(x) & ~self.varied & ~(of_feedstock(self.model) & analysed)
        record = self.model.record
        middle = self._middle(plant_rows(self.model))
        if "starter" in record and "adjustment" not in record:  # It assumes what is missing, and says so itself.
            middle = np.where([column.required for column in self.model.inputs], middle, np.nan)
        whose = "your runs" if "adjustment" in record else "the training rows"
        self.assumed, self._typical = assumed.any(axis=0) & ~np.isnan(middle), (middle, f"as is typical of {whose}")
        x = np.where(assumed, middle, x)
        required = np.array([column.required for column in self.model.inputs])
        if lacking := self._names(np.isnan(x).any(axis=0) & required & ~self.varied):
            raise StokerError(f"The model needs {', '.join(lacking)}. Give it with --set, or in the feedstock's file.")
        return [feed._replace(x=row) for feed, row in zip(feeds, x, strict=True)]

    def _names(self, mask: Array) -> list[str]:
        return [column.name for column, chosen in zip(self.model.inputs, mask, strict=True) if chosen]

    def _how_to_name(self) -> str:
        trained = feedstock_names(self.model) or self.evidence.group_names or [f"row {self.evidence.rows[0]}"]
        ways = f"Give --feedstock a name from training ({_quoted(trained)}) or a file with a row for each feedstock"
        analysis = ", ".join(self._names(self.analysis))
        return f"{ways}, or give its {analysis} with --set NAME=VALUE." if analysis else f"{ways}."


def read_named_rows(model: Model, data: Any, sheet: str | None = None) -> tuple["Reading", list[str]]:
    """A user's table, and each row's name: its sample's label, else its feedstock's name, else its number."""
    from stoker.schema.labels import feedstock_header
    from stoker.schema.prediction import read_for_model

    reading = read_for_model(model, data, sheet)
    header = feedstock_header(reading.table) if model.inputs else None
    rows = zip(reading.labels, reading.table.text(header) if header else reading.labels, reading.rows, strict=True)
    return reading, [label or feedstock or f"row {number}" for label, feedstock, number in rows]


def _quoted(names: Sequence[str]) -> str:
    from stoker.read.findings import listed

    return listed((f'"{name}"' for name in names), _LISTED)
