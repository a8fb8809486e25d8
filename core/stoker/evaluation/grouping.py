"""Which rows are replicates of one sample, which share a feedstock, and which form a group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stoker.evaluation.compositions import connect, distinct_feedstocks, similar_rows, spread, with_runs
from stoker.evaluation.copies import copy_codes
from stoker.evaluation.samples import label_codes, row_codes
from stoker.runtime import Array
from stoker.runtime.feedstocks import Feedstocks
from stoker.schema.dataset import Dataset

MIN_GROUPS = 3
_NEARLY_ALL = 0.9
_SAME_GROUP_SPREAD = 0.15


@dataclass(frozen=True)
class Grouping:
    """Each row's sample, group and feedstock, as integer codes."""

    samples: Array
    groups: Array
    group_names: Sequence[str]
    """Empty when nothing groups the rows; each sample is then a group."""
    feedstocks: Feedstocks | None
    feedstock_codes: Array
    """A held-out row is of a known feedstock when a training row has its code."""
    description: str
    copies: Array
    """Rows with one code are copies or near-copies of one measurement."""

    @property
    def composition(self) -> Array:
        """The inputs by which a feedstock is recognised."""
        return self.feedstocks.columns if self.feedstocks else np.array([], dtype=int)

    @property
    def nearly_ungrouped(self) -> bool:
        """Whether holding out samples and holding out groups are nearly the same."""
        return _count(self.groups) >= _NEARLY_ALL * _count(self.samples)


def find_samples(data: Dataset, copies: Array) -> Array:
    """A code for each row's sample. Rows with the same inputs or code in `copies` are joined, whatever their names."""
    rows = row_codes(data.x)
    if _count(row_codes(np.column_stack([rows, copies]))) > _count(copies):
        rows = connect(rows, copies)
    return connect(rows, label_codes(data.sample.values, rows)) if data.sample else rows


def find_grouping(data: Dataset) -> Grouping:
    """Sort the rows into samples, groups and feedstocks."""
    copies = copy_codes(data.x, data.y, data.inputs)
    samples = find_samples(data, copies)
    labelled = label_codes(data.group.values, samples) if data.group else None
    columns = _composition_columns(data, labelled, samples)
    names = ", ".join(data.inputs[j].name for j in columns)

    alike = similar_rows(data.x[:, columns], _SAME_GROUP_SPREAD) if len(columns) else samples
    if data.group:
        groups = label_codes(data.group.values, alike)
        group_names = [data.group.values[row] or f"unnamed {code + 1}" for code, row in enumerate(_firsts(groups))]
        source = f"{_count(groups)} groups by the column {data.group.header!r}"
    elif len(columns):
        groups = alike
        group_names = [f"feedstock of row {data.rows[row]}" for row in _firsts(groups)]
        source = f"{_count(groups)} groups of nearly the same composition"
    else:
        groups, group_names, source = samples, [], "no groups (name a study, feedstock or batch with --group)"

    described = [data.inputs[j] for j in columns]
    feedstocks, codes = distinct_feedstocks(data.x, columns, described) if len(columns) else (None, groups)
    if feedstocks and not _tells_groups_apart(codes, groups, samples):
        feedstocks, codes = None, groups
    if feedstocks:
        # Only the required ones: with a few runs for each feedstock, nearly every new run is beyond them in something.
        settings = [j for j, c in enumerate(data.inputs) if c.role == "operator" and c.required and not c.categories]
        feedstocks = with_runs(feedstocks, data.x, codes, np.setdiff1d(settings, columns).astype(int))
        inferred = "" if data.process.inputs else ", which stay nearly constant within a group"
        source += f". A feedstock is recognised by {names}{inferred}"
    elif data.group:
        source += ". A new row counts as known only if it names its group in that column"
    replicates = f" by the column {data.sample.header!r}" if data.sample else ""
    description = f"{len(samples)} rows, {_count(samples)} distinct samples{replicates}, {source}."
    return Grouping(samples, groups, group_names, feedstocks, codes, description, copies)


def declared_composition(data: Dataset) -> Array:
    """The positions of the inputs that the process declares to be fixed for a feedstock."""
    declared = {i.name for i in data.process.inputs if i.role == "feedstock" and not i.varies}
    return np.array([j for j, column in enumerate(data.inputs) if column.name in declared], dtype=int)


def _composition_columns(data: Dataset, groups: Array | None, samples: Array) -> Array:
    if data.process.inputs or not data.inputs:
        return declared_composition(data)
    # Replicates agree in every column, so they say nothing about which columns move together.
    rows = _firsts(samples)
    x = data.x[rows]
    found = _constant_within(x, groups[rows]) if groups is not None else np.zeros(x.shape[1], dtype=bool)
    # A study may hold several feedstocks, or none may be named: then one analysis fixes the others.
    keys = [j for j in range(min(x.shape[1], 50)) if len(np.unique(x[:, j])) >= MIN_GROUPS]
    fixed = max((_constant_within(x, row_codes(x[:, [j]])) for j in keys), key=np.sum, default=found)
    return np.flatnonzero(found | fixed if 3 <= fixed.sum() < x.shape[1] else found)


def _constant_within(x: Array, blocks: Array) -> Array:
    """The columns that vary, yet in nearly all rows that share a block equal that block's median."""
    shared = np.bincount(blocks)[blocks] > 1
    if shared.mean() < 0.3:
        return np.zeros(x.shape[1], dtype=bool)
    cells = pd.DataFrame(x[shared])
    tolerance = 0.05 * spread(x)
    off = ((cells - cells.groupby(blocks[shared]).transform("median")).abs() > tolerance).sum().to_numpy()
    off_overall = ((cells - cells.median()).abs() > tolerance).sum().to_numpy()
    return off < (1 - _NEARLY_ALL) * off_overall


def _tells_groups_apart(feedstocks: Array, groups: Array, samples: Array) -> bool:
    """A composition that never repeats, or that most groups share, cannot say that a feedstock is known."""
    if _count(feedstocks) >= _NEARLY_ALL * _count(samples):
        return False
    group_counts = np.bincount(np.unique(np.column_stack([feedstocks, groups]), axis=0)[:, 0])
    return bool(np.mean(group_counts[feedstocks] > 1) < 0.5)


def _firsts(codes: Array) -> Array:
    return np.unique(codes, return_index=True)[1]


def _count(codes: Array) -> int:
    return len(np.unique(codes))
