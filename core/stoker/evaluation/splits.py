"""The splits that every candidate is fitted on, and what each held-out prediction may be used for.

A *slot* is one held-out prediction: a row, predicted in one split. A candidate's predictions are one array over all
slots, so choosing, blending, scoring and calibrating are each a choice of slots.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from stoker import fuels
from stoker.evaluation.compositions import with_runs
from stoker.evaluation.grouping import MIN_GROUPS, Grouping
from stoker.evaluation.kennard_stone import kennard_stone
from stoker.evaluation.samples import label_codes, row_codes, sample_means
from stoker.runtime import Array, StokerError
from stoker.schema.dataset import Dataset

FOLDS = 5
NESTED_UP_TO_SAMPLES = 60
SHARED_FROM_SAMPLES = 500
MAX_LOO_SAMPLES = 500
EXTRA_SCHEMES = ("loo", "holdout", "kennard-stone")
_LEAST_TRAINING_SHARE = 0.45
_PROBED_ROWS = 300
_PROBED_INPUTS = 20
_TIME_ORIGINS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_TIME_HORIZON = 0.35


@dataclass(frozen=True)
class Split:
    """Fit on `train`, and predict `test`; a test row whose `pattern` is not -1 is shown without those inputs."""

    train: Array
    test: Array
    pattern: Array
    slots: Array
    inner: bool = False
    """Whether its predictions are only a fold's `evidence`, and never scored."""


@dataclass(frozen=True)
class Fold:
    """One split of a scheme."""

    scored: Array
    """The slots that count towards the scheme's score."""
    split: Split
    """One of the plan's splits, or this scheme's part of one."""
    evidence: Array | None = None
    """Slots from fits that never saw the scored rows. Without them, the choice is cross-fitted on other rows."""


@dataclass(frozen=True)
class Plan:
    """All the splits of one training."""

    splits: Sequence[Split]
    schemes: Mapping[str, Sequence[Fold]]
    """The first is the one that applies to a known feedstock."""
    patterns: Array
    """(patterns, inputs): the sets of inputs that are left out, to validate intervals without them."""
    share: Array
    """For each slot, from 0 to 1: how far its split knew the row's feedstock."""
    explored: Array
    """The same, at the row's settings."""
    blind: bool
    """Whether the sampler must not see scores, because some rows are held out of the whole search."""
    time: Array | None = None
    """In a log, when each row's measurements count as known."""

    @cached_property
    def known(self) -> Array:
        return self.share >= 0.5

    @cached_property
    def row(self) -> Array:
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def pattern(self) -> Array:
        return np.concatenate([split.pattern for split in self.splits])

    @cached_property
    def split_of(self) -> Array:
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])

    @cached_property
    def scored(self) -> dict[str, Array]:
        return {name: np.concatenate([fold.scored for fold in folds]) for name, folds in self.schemes.items()}

    @property
    def main_scheme(self) -> str:
        return next(iter(self.schemes))

    @property
    def tuning_schemes(self) -> list[str]:
        """The schemes whose blends a model uses."""
        return [self.main_scheme, *(["groups"] if "groups" in self.schemes and self.main_scheme == "rows" else [])]


def make_plan(data: Dataset, grouping: Grouping, validate: Sequence[str], seed: int) -> Plan:
    """The splits for the default schemes, and for the extra ones named in `validate`."""
    for name in validate:
        if name not in EXTRA_SCHEMES:
            raise StokerError(f"There is no validation {name!r}. Choose from: {', '.join(EXTRA_SCHEMES)}.")
    if "holdout" in validate and "kennard-stone" in validate:
        raise StokerError("holdout and kennard-stone are two ways to choose the held-out quarter. Give one of them.")
    planner = _Planner(data, grouping, np.random.default_rng(seed))
    schemes, time = {}, None
    if data.time is not None:
        # A named sample's replicates all count from its last. Equal inputs do not: a plant may hold its settings.
        named = label_codes(data.sample.values, planner.rows) if data.sample else planner.rows
        time = pd.Series(data.time).groupby(named).transform("max").to_numpy()
        schemes["time"] = planner.forwards(_with_first_copy(time, data, grouping.copies))
    if len(grouping.group_names) < MIN_GROUPS:
        schemes["rows"] = planner.cross_validation(grouping.samples)
    elif grouping.nearly_ungrouped:
        schemes["rows"] = schemes["groups"] = planner.cross_validation(grouping.groups)
    elif shared := planner.both_schemes():
        schemes["rows"], schemes["groups"] = shared
    else:
        schemes["rows"] = planner.cross_validation(grouping.samples, across=grouping.groups)
        schemes["groups"] = planner.cross_validation(grouping.groups)
    if "loo" in validate:
        schemes["loo"] = planner.leave_one_out()
    if "holdout" in validate:
        schemes["holdout"] = planner.hold_out()
    if "kennard-stone" in validate:
        schemes["holdout"] = planner.hold_out(_last_quarter(data, grouping.samples))
    blind = planner.nested or "holdout" in schemes or "time" in schemes
    share, explored = np.hstack(planner.familiarity)
    return Plan(planner.splits, schemes, planner.patterns, share, explored, blind, time)


def gap_patterns(data: Dataset) -> Array:
    """Each optional input alone, each analysis, the commonest gaps of the training rows, and all optional inputs."""
    optional = np.array([not column.required for column in data.inputs], dtype=bool)
    if not optional.any():
        return np.zeros((0, data.x.shape[1]), dtype=bool)
    seen, counts = np.unique(np.isnan(data.x), axis=0, return_counts=True)
    singles = np.diag(optional)[optional] if optional.sum() <= _PROBED_INPUTS else seen[:0]
    names = [column.name for column in data.inputs]
    analyses = [optional & np.isin(names, analysis) for analysis in fuels.ANALYSES]
    patterns = np.unique(np.vstack([singles, *analyses, seen[np.argsort(-counts)[:8]], optional]), axis=0)
    return patterns[patterns.any(axis=1)]


def _last_quarter(data: Dataset, samples: Array) -> Array:
    """A mask of the rows that are left when Kennard-Stone has taken three quarters of the samples for training."""
    points = sample_means(data.x if data.spectrum else _standardised(data), samples)
    held = ~np.isin(samples, np.unique(samples)[kennard_stone(points, len(points) - max(len(points) // 4, 1))])
    for column, measured in zip(data.targets, ~np.isnan(data.y.T), strict=True):
        if min(measured[held].sum(), measured[~held].sum()) < 2:
            raise StokerError(f"Kennard-Stone leaves too few values of {column.name} on one side. Use holdout instead.")
    return held


def _standardised(data: Dataset) -> Array:
    """The inputs in standard deviations, with a gap at the mean and a column for each label of a category."""
    labelled = [j for j, column in enumerate(data.inputs) if column.categories is not None]
    numbers = pd.DataFrame(data.x).drop(columns=labelled)
    labels = [data.x[:, [j]] == np.unique(data.x[:, j]) for j in labelled]
    return np.hstack([((numbers - numbers.mean()) / numbers.std()).fillna(0.0).to_numpy(), *labels])


def _with_first_copy(time: Array, data: Dataset, copies: Array) -> Array:
    """Near-copies count from the first of them. Equal rows do not, since a coarse log repeats itself by chance."""
    near = pd.Series(row_codes(np.hstack([data.x, data.y]))).groupby(copies).transform("nunique") > 1
    return np.where(near, pd.Series(time).groupby(copies).transform("min"), time)


class _Planner:
    def __init__(self, data: Dataset, grouping: Grouping, rng: np.random.Generator) -> None:
        self.grouping, self.rng = grouping, rng
        self.rows = np.arange(len(data.y))
        self.observed = ~np.isnan(data.y)
        self.nested = grouping.samples.max() < NESTED_UP_TO_SAMPLES
        self.spectra, self.patterns = data.spectrum is not None, gap_patterns(data)
        self.probed = rng.permutation(len(self.rows)) < _PROBED_ROWS
        self.hides_feedstock = np.append(self.patterns[:, grouping.composition].any(axis=1), False)
        self.splits: list[Split] = []
        self.familiarity: list[Array] = []
        self.x, self.pairs = data.x, grouping.feedstocks.pairs(data.x) if grouping.feedstocks else None

    def cross_validation(self, units: Array, across: Array | None = None) -> list[Fold]:
        fold = self._assign_folds(units, FOLDS, across)
        numbers = np.unique(fold)
        inner: dict[int, list[Array]] = {k: [] for k in numbers}
        # A fit without folds j and k is an inner fit for both. A table's blend has few members to weigh, so each fold
        # learns only from its two neighbours: 5 more fits rather than 10.
        pairs = [(j, k) for j, k in combinations(numbers, 2) if self.spectra or k - j in (1, len(numbers) - 1)]
        for j, k in pairs if self.nested else ():
            split = self._without((fold == j) | (fold == k), inner=True)
            inner[j].append(split.slots[fold[split.test] == k])
            inner[k].append(split.slots[fold[split.test] == j])
        splits = [self._without(fold == k, probe=True) for k in numbers]
        return [
            Fold(split.slots[split.pattern < 0], split, np.concatenate(inner[k]) if self.nested else None)
            for k, split in zip(numbers, splits, strict=True)
        ]

    def both_schemes(self) -> tuple[list[Fold], list[Fold]] | None:
        """The folds of rows and of groups from the same fits, if the table has rows to spare.

        Each split holds out a fifth of the groups, and a quarter of the other groups' samples.
        """
        samples, groups = self.grouping.samples, self.grouping.groups
        if min(len(np.unique(samples[observed])) for observed in self.observed.T) < SHARED_FROM_SAMPLES:
            return None
        by_group = self._assign_folds(groups, FOLDS)
        count, first_row = by_group.max() + 1, np.unique(samples, return_index=True)[1][samples]
        by_sample = (by_group[first_row] + 1 + self._assign_folds(samples, count - 1, across=groups)) % count
        trains = [self._apart_from((by_sample == k) | (by_group == k)) for k in range(count)]
        kept = np.array([self.observed[train].sum(axis=0) for train in trains]) / self.observed.sum(axis=0)
        if kept.min() < _LEAST_TRAINING_SHARE:
            return None
        schemes: tuple[list[Fold], list[Fold]] = [], []
        for k, train in enumerate(trains):
            parts = [self._add(train, self.rows[fold == k], probe=True) for fold in (by_sample, by_group)]
            for folds, part in zip(schemes, parts, strict=True):
                folds.append(Fold(part.slots[part.pattern < 0], part))
            self.splits[-2:] = [Split(train, *np.hstack([(part.test, part.pattern, part.slots) for part in parts]))]
        return schemes

    def leave_one_out(self) -> list[Fold]:
        samples = self.grouping.samples
        if samples.max() >= MAX_LOO_SAMPLES:
            raise StokerError(
                f"Leave-one-out takes up to {MAX_LOO_SAMPLES} samples, and the data has {samples.max() + 1}. "
                "At this size the default five folds give nearly the same score."
            )
        splits = [self._without(samples == sample) for sample in np.unique(samples)]
        return [Fold(split.slots, split) for split in splits]

    def hold_out(self, held: Array | None = None) -> list[Fold]:
        held = self._assign_folds(self.grouping.samples, 4) == 0 if held is None else held
        fold = self._assign_folds(self.grouping.samples, FOLDS)
        pairs = [(self.rows[~held & (fold != k)], self.rows[~held & (fold == k)]) for k in np.unique(fold)]
        inner = [self._add(train, test, inner=True) for train, test in pairs]
        split = self._without(held)
        return [Fold(split.slots, split, np.concatenate([each.slots for each in inner]))]

    def forwards(self, time: Array) -> list[Fold]:
        """Each split scores the next tenth of the log, and also predicts further ahead for the intervals."""
        order = np.sort(time)
        starts = np.unique([order[int(origin * len(order))] for origin in _TIME_ORIGINS])
        starts = starts[starts > order[0]]
        if len(starts) < 2:
            raise StokerError("The time column has too few distinct values to validate forwards. Leave out --time.")
        folds, earlier = [], np.array([], dtype=int)
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            horizon = order[min(np.searchsorted(order, start) + int(_TIME_HORIZON * len(order)), len(order) - 1)]
            ahead = (time >= start) & ((time < end) | (time <= horizon))
            split = self._add(self.rows[time < start], self.rows[ahead], probe=len(earlier) > 0)
            scored = split.slots[(split.pattern < 0) & (time[split.test] < end)]
            if len(earlier):  # The first block only supplies the evidence for the second.
                folds.append(Fold(scored, split, earlier))
            earlier = np.concatenate([earlier, scored])
        return folds

    def _without(self, held: Array, probe: bool = False, inner: bool = False) -> Split:
        return self._add(self._apart_from(held), self.rows[held], probe, inner)

    def _apart_from(self, held: Array) -> Array:
        """The rows to train on. A sample may span two groups; its other rows then stay out of training too."""
        return self.rows[~np.isin(self.grouping.samples, self.grouping.samples[held])]

    def _add(self, train: Array, test: Array, probe: bool = False, inner: bool = False) -> Split:
        probes = test[self.probed[test]] if probe else test[:0]
        count = len(self.patterns)
        pattern = np.concatenate([np.full(len(test), -1), np.repeat(np.arange(count), len(probes))])
        test = np.concatenate([test, np.tile(probes, count)])
        first = sum(len(split.test) for split in self.splits)
        self.familiarity.append(self._familiarity(train)[:, test] * ~self.hides_feedstock[pattern])
        self.splits.append(Split(train, test, pattern, np.arange(first, first + len(test)), inner))
        return self.splits[-1]

    def _familiarity(self, train: Array) -> Array:
        """(2, rows): `Feedstocks.familiarity`, for a model of these training rows."""
        feedstocks, codes = self.grouping.feedstocks, self.grouping.feedstock_codes
        if not feedstocks or not self.pairs:
            return np.tile(1.0 * np.isin(codes, codes[train]), (2, 1))
        if feedstocks.explored:
            feedstocks = with_runs(feedstocks, self.x[train], codes[train], feedstocks.explored.columns)
        row, feedstock, near = self.pairs
        return np.array(feedstocks.familiarity(self.x, (row, feedstock, near * np.isin(feedstock, codes[train]))))

    def _assign_folds(self, units: Array, folds: int, across: Array | None = None) -> Array:
        """A fold for each row. Units stay whole, and each target's rows are shared out evenly."""
        loads = np.zeros((units.max() + 1, self.observed.shape[1]))
        np.add.at(loads, units, self.observed / self.observed.sum(axis=0))
        order = self.rng.permutation(len(loads))
        if across is None:
            order = order[np.argsort(-loads[order].sum(axis=1).round(12), kind="stable")]
        else:  # Assigning group by group leaves most feedstocks known in every fold.
            order = order[np.argsort(across[np.unique(units, return_index=True)[1]][order], kind="stable")]
        held = np.zeros((min(folds, len(loads)), loads.shape[1]))
        fold = np.empty(len(loads), dtype=int)
        for unit in order:
            fold[unit] = np.argmin(held @ loads[unit] + 1e-9 * held.sum(axis=1))
            held[fold[unit]] += loads[unit]
        return fold[units]
