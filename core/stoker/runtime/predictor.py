"""A trained model as data, and its predictions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .archive import read_archive, write_archive
from .blends import Blend, Head, Member
from .columns import Column
from .design import Design
from .domain import Domain, gap_patterns
from .errors import StokerError
from .feedstocks import Feedstocks
from .identities import Identity, Total, declared_inputs, settle
from .intake import known_labels
from .layout import Layout, layout_of
from .notes import Notes
from .operations import named
from .parts import Array, Part
from .routing import predicted_values
from .rows import stacked, taken
from .spectra import Spectrum
from .steps import Step, apply_steps

if TYPE_CHECKING:
    import pandas as pd


class Evidence(Part, kind="evidence"):
    """The rows that a model was trained and scored on, for reports, comparisons and suggestions."""

    x: Array
    """(rows, inputs or bands), as `Predictor.take` gives it."""
    y: Array
    rows: Array
    """Each row's number in the training file."""
    names: Sequence[str]
    """What to call each row: its sample's label, or "row 12"."""
    samples: Array
    groups: Array
    group_names: Sequence[str]
    held_out: Mapping[str, Mapping[str, Array]]
    """By scheme: `row` (a position in x), `fold` and `known`, then `value`, `low` and `high` by target."""


class Predictor(Part, kind="predictor"):
    """Reads named columns, routes each row to a blend, and gives values, intervals and a domain flag."""

    process: str
    inputs: Sequence[Column]
    """Empty for a spectral model, which has a `spectrum` and no `design`."""
    spectrum: Spectrum | None
    design: Design | None
    members: Sequence[Member]
    heads: Sequence[Head]
    totals: Sequence[Total | Identity]
    """The sums and formulas that tie targets together, in the order in which they apply."""
    feedstocks: Feedstocks | None
    """Without compositions to go by, a row is known when it names a training group under `group_header`."""
    group_header: str
    gap_patterns: Array
    """(patterns, inputs): the sets of missing inputs for which intervals were validated."""
    domain: Domain
    evidence: Evidence
    record: Mapping[str, Any]
    """Scores, leaderboard, trials, findings, notes, options and provenance."""
    transfer: Sequence[Step] = ()
    """Steps that bring another instrument's inputs to the training instrument's."""
    correction: Array | None = None
    """(2, targets): a slope and a bias applied to the blended values."""
    constants: Sequence[Column] = ()
    """Inputs that had one value throughout training; a row that differs is outside the domain."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the `.stoker` file at `path`. Raises `StokerError` if it is missing, damaged or too new."""
        stored = read_archive(path)
        if not isinstance(stored, Predictor):
            raise StokerError(f"{path} is not a Stoker model. Pull or copy it again.")
        return cls(**vars(stored))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.stoker` file at `path`, whole or not at all. Raises `StokerError` if it cannot."""
        write_archive(self, path)

    @property
    def targets(self) -> list[Column]:
        return [head.column for head in self.heads]

    @property
    def layout(self) -> Layout:
        """What the columns of the input matrix are."""
        return layout_of(self.spectrum, self.inputs, self.targets, self.constants)

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Predict each row of a table.

        Args:
            frame: Columns named as the model's inputs, or by wavelength.

        Returns:
            On the same index: `<target>`, `<target>_low`, `<target>_high`, `in_domain` and `note`.

        Raises:
            StokerError: A required column is missing, or is in a unit that cannot be converted.
        """
        return self.as_frame(self.predict_columns(frame, len(frame)), frame.index)

    def as_frame(self, columns: Mapping[str, Array], index: Any) -> "pd.DataFrame":
        """The `columns` from `predict_matrix` on this `index`, with the targets' units and bases in `attrs`."""
        import pandas as pd

        # Most notes are empty, and pandas is slow to make text of objects.
        noted = np.flatnonzero(columns["note"].astype(bool))
        positions = np.zeros(len(index), dtype=int)
        positions[noted] = np.arange(1, len(noted) + 1)
        note = pd.Index(["", *columns["note"][noted]]).array.take(positions)
        result = pd.DataFrame({**columns, "note": note}, index=index, copy=False)
        result.attrs["units"] = {column.name: column.unit for column in self.targets}
        result.attrs["bases"] = {column.name: column.basis for column in self.targets}
        return result

    def predict_columns(self, table: Mapping[Any, Any], rows: int, notes: Notes | None = None) -> dict[str, Array]:
        """`predict` for any mapping of headers to cells; `notes` may hold what a reader already found."""
        notes = notes or Notes(rows)
        return self.predict_matrix(self.take(table, notes), notes, self.may_be_known(table))

    def may_be_known(self, table: Mapping[Any, Any]) -> Array | None:
        """False for each row that names a new group, or that names none where no composition can decide instead.

        None if the table has no column for the group, or the model ignores it.
        """
        if not self.group_header or (self.feedstocks and self.feedstocks.repeatability is None):
            return None
        labels = [*self.evidence.group_names, ""] if self.feedstocks else self.evidence.group_names
        return known_labels(self.group_header, labels, table)

    def take(self, table: Mapping[Any, Any], notes: Notes) -> Array:
        """The input matrix: (rows, inputs) with NaN for gaps and codes for categories, or (rows, bands)."""
        return self.layout.take(table, notes)

    def predict_matrix(self, x: Array, notes: Notes | None = None, known: Array | None = None) -> dict[str, Array]:
        """The columns of `predict` for the matrix `x` and the `notes` from `take`. `known` is as for `values`."""
        notes = notes or Notes(len(x))
        share, explored, renamed = self._familiarity(x, known)
        known = share >= 0.5
        covering = self._cover_gaps(x, notes)
        x = np.where(notes.blank[:, None], np.nan, x) if notes.blank.any() else x
        self.domain.check(apply_steps(self.transfer, x), notes)
        if any(head.known.scheme != head.unseen.scheme for head in self.heads):
            notes.add(~known & ~notes.blank, "unseen feedstock")
            notes.add(known & (explored < 0.5) & ~notes.blank, "known feedstock, but far from its training runs")
        elif self.feedstocks:
            notes.add(~known & ~notes.blank, "unseen feedstock, and too few in training to validate that", outside=True)

        if notes.blank.any():
            values, rows = np.empty((len(x), len(self.heads)), order="F"), np.flatnonzero(~notes.blank)
            values[rows] = self._values(taken(x, rows), share[rows], renamed[rows])
        else:
            values = np.asfortranarray(self._values(x, share, renamed))
        notes.add(~np.isfinite(values).all(axis=1) & ~notes.blank, "the model is undefined here", blank=True)
        values[notes.blank] = np.nan

        result = {}
        for head, value in zip(self.heads, values.T, strict=True):
            widths = head.width(explored)
            for pattern, rows in covering.items():
                widths[rows] = np.maximum(widths[rows], head.width(explored[rows], pattern))
            name = head.column.name
            result[name] = value
            result[f"{name}_low"], result[f"{name}_high"] = head.interval(value, widths)
        return result | {"in_domain": ~notes.outside, "note": notes.text}

    def recognise(self, x: Array, known: Array | None = None) -> Array:
        """Whether each row counts as known, wholly or in part. `known` is as for `values`."""
        return self._familiarity(x, known)[0] > 0

    def values(self, x: Array, known: Array | None = None) -> Array:
        """Point predictions, (rows, targets), with no checks on the input matrix.

        A row whose `known` is false is unseen, whatever its composition. `may_be_known` gives that.
        """
        share, _, renamed = self._familiarity(x, known)
        return self._values(x, share, renamed)

    def blended(self, head: Head, blend: Blend, outputs: Mapping[int, Array]) -> Array:
        """One target's value, (rows,), by one of its head's blends. `outputs` are the members', by position."""
        name, members = head.column.name, [self.members[i] for i in blend.members]
        each = [outputs[i][:, list(self.members[i].targets).index(name)] for i in blend.members]
        return head.blended(blend, named(stacked(each), [f"{name} {member.family}" for member in members]))

    def finished(self, values: Array, inputs: Iterable[Any] = ()) -> Array:
        """Apply the correction, bounds, sums and formulas to blended `values`, (rows, targets).

        Predictions, exports and cubes all end here, so a constraint added here holds in each of them. `inputs` has
        the values of each of a table's inputs, with NaN for a gap.
        """
        if self.correction is not None:
            values = values * self.correction[0] + self.correction[1]
        return settle(values, self.targets, self.totals, declared_inputs(self.inputs if self.totals else (), inputs))

    def _familiarity(self, x: Array, known: Array | None) -> tuple[Array, Array, Array]:
        """The known blend's share, the known interval's share, and whether only its label makes a row unseen."""
        renamed = np.zeros(len(x), dtype=bool)
        if self.feedstocks and known is None:
            return *self.feedstocks.familiarity(x), renamed
        allowed = np.zeros(len(x)) if known is None else np.asarray(known, dtype=float)
        if not self.feedstocks or self.feedstocks.repeatability is None:
            return allowed, allowed, renamed
        share, explored = self.feedstocks.familiarity(x)
        return share * allowed, explored * allowed, share * (1 - allowed) > 0

    def _values(self, x: Array, share: Array, renamed: Array) -> Array:
        return predicted_values(self, x, share, renamed)

    def _cover_gaps(self, x: Array, notes: Notes) -> dict[int, Array]:
        """For each validated gap pattern, the rows that it applies to. Other rows with gaps get no prediction."""
        if not np.isnan(x.min(initial=0)):
            return {}
        covering: dict[int, list[Array]] = {}
        texts, refused = np.empty(len(x), dtype=object), np.zeros(len(x), dtype=bool)
        validated = np.asarray(self.gap_patterns, dtype=bool).reshape(-1, x.shape[1])
        for missing, rows in gap_patterns(np.isnan(x) & ~notes.blank[:, None]):
            names = ", ".join(c.name for c, gone in zip(self.inputs, missing, strict=False) if gone) or "some bands"
            wider = np.flatnonzero(validated[:, missing].all(axis=1))
            if not len(wider) or missing.all():
                texts[rows], refused[rows] = f"no prediction without {names}", True
                continue
            texts[rows] = f"predicted without {names}, with an interval validated that way"
            smallest = int(wider[validated[wider].sum(axis=1).argmin()])
            within = np.flatnonzero(~validated[:, ~missing].any(axis=1)).tolist()
            for i in [smallest] if smallest in within else [smallest, *within]:
                covering.setdefault(i, []).append(rows)
        covered = texts.astype(bool) & ~refused
        notes.add(refused, texts[refused], blank=True)
        notes.add(covered, texts[covered])
        return {i: np.concatenate(rows) for i, rows in covering.items()}
