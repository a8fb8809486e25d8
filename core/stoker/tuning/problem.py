"""The data as families see it, and the fits that workers run on it."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker.declare.family import Context, Family, Shape
from stoker.evaluation.grouping import Grouping
from stoker.evaluation.splits import Split
from stoker.runtime import Column, StokerError
from stoker.runtime.blends import Member
from stoker.runtime.design import Design
from stoker.runtime.foreign import store_estimator
from stoker.runtime.forms import Chain, Form, Rescaled, Sum
from stoker.runtime.formula import formula_names
from stoker.runtime.monotone import Monotone
from stoker.runtime.parts import Array, parts_of
from stoker.runtime.steps import Select, apply_steps
from stoker.schema.dataset import Dataset
from stoker.tuning.across_targets import multiple_of, related_target
from stoker.tuning.directions import Directions
from stoker.tuning.imputing import learn_imputing, marked

MIN_TRAINING_ROWS = 3

_MOST_CORRECTED_ROWS = 800
"""A fold's fit on more rows seldom goes the wrong way, and is scored as it is. A final fit is always corrected."""


@dataclass(frozen=True)
class Candidate:
    """A family with its parameters set, for some of the targets."""

    family: Family
    params: Mapping[str, Any]
    targets: tuple[int, ...]
    seed: int

    def resolved(self) -> "Candidate":
        """With the parameter `plain`, if it has one, in place of its family's own choice."""
        return replace(self, family=replace(self.family, plain=bool(self.params.get("plain", self.family.plain))))

    @property
    def across_targets(self) -> bool:
        return bool(self.params.get("across_targets"))

    @property
    def imputes(self) -> bool:
        return self.params.get("imputing") == "regression"


@dataclass(frozen=True)
class Problem:
    """All that a worker needs. Each fit learns only from its split's training rows."""

    x: Array
    y: Array
    inputs: Sequence[Column]
    features: Mapping[str, str]
    context: Context
    patterns: Array
    log: Array
    baseline: Array
    directions: Directions

    @classmethod
    def of(cls, data: Dataset, grouping: Grouping, patterns: Array, max_bands: int | None) -> "Problem":
        if max_bands and not data.spectrum:
            raise StokerError(f"--max-bands applies to spectra, and {data.process.name} has none. Leave it out.")
        axis, signal = (data.spectrum.axis, data.spectrum.signal) if data.spectrum else (None, "")
        features, columns = _usable_features(data), data.layout.columns
        names, roles = Design(columns, features, np.empty(0)).names, _roles(columns, grouping, features)
        targets = [column.name for column in data.targets]
        by_name = {column.name: column for column in (*data.inputs, *data.constants, *data.targets)}
        context = Context(grouping.samples, grouping.groups, names, roles, targets, axis, signal, max_bands, by_name)

        declared = {target.name: target for target in data.process.targets}
        log = np.array([name in declared and declared[name].log for name in targets]) & ~(data.y <= 0).any(axis=0)
        baselines = [np.atleast_1d(declared[name].baseline if name in declared else ()) for name in targets]
        baseline = np.array([next((names.index(name) for name in each if name in names), -1) for each in baselines])
        problem = cls(data.x, data.y, data.inputs, features, context, patterns, log, baseline, Directions.of(data))
        if (baseline >= 0).any():
            divisors = _apply(problem.design(np.arange(len(data.x))), data.x)[:, baseline]
            problem = replace(problem, baseline=np.where((divisors > 0).all(axis=0), baseline, -1))
        return problem._with_signs() if problem.directions.signs.any() else problem

    def shape(self, family: Family, targets: Sequence[int]) -> Shape:
        rows = _labelled(self.y[:, list(targets)])
        context = self._context(family, targets).take(rows)
        others = np.delete(self.y, targets, axis=1) if self.inputs and not family.multi_target else self.y[:, :0]
        return Shape(
            rows=int(rows.sum()),
            samples=len(np.unique(context.samples)),
            groups=len(np.unique(context.groups)),
            columns=len(context.names),
            targets=len(targets),
            axis=context.axis,
            signal=context.signal,
            max_bands=context.max_bands,
            derived=bool(self.features or (self.log | (self.baseline >= 0))[list(targets)].any()),
            gaps=bool(self._gappy.any()),
            other_rows=int((~np.isnan(others)).sum(axis=0).max(initial=0)),
        )

    def design(self, rows: Array) -> Design | None:
        """Gaps are filled with these rows' medians; a gap in a category sets none of its indicators."""
        if not self.inputs:
            return None
        x = self.x[rows]
        fill = np.where([column.categories is None for column in self.inputs], _medians(x), -1.0)
        fill = np.where(self._gappy, marked(fill, x), fill)
        derived = Design(self.inputs, self.features, fill).derive(np.where(np.isnan(x), fill, x))
        return Design(self.inputs, self.features, np.concatenate([fill, _medians(derived)]))

    def has_shortcut(self, family: Family) -> bool:
        """Whether the family's own cross-validation applies: one matrix must serve every split."""
        untouched = family.plain or not (self.features or self.log.any() or (self.baseline >= 0).any())
        complete = not len(self.patterns) and not np.isnan(self.x).any()
        free = not self.directions.signs.any()
        return untouched and complete and free and hasattr(family.build({}, 0), "cross_predict")

    def predict_splits(self, candidate: Candidate, splits: Sequence[Split]) -> Array:
        """(slots of these splits, the candidate's targets); NaN where a split has too few rows to train on."""
        candidate = candidate.resolved()
        if self.has_shortcut(candidate.family) and not candidate.across_targets:
            return self._cross_predict(candidate, splits)
        return np.concatenate([self._predict_split(candidate, split) for split in splits])

    def fit_member(self, candidate: Candidate) -> tuple[Member, Array | None]:
        """The candidate fitted on all rows, and its estimator's `bands_` if it has any."""
        candidate, rows = candidate.resolved(), np.arange(len(self.x))

        def stored(estimator: Any) -> Form:
            return (
                estimator.to_form() if hasattr(estimator, "to_form") else store_estimator(estimator, candidate.family)
            )

        form, estimator, related = self._fit(candidate, self.design(rows), rows, stored)
        names = [self.context.targets[t] for t in candidate.targets]
        details = estimator.describe() if hasattr(estimator, "describe") else {}
        if related is not None:
            details = {"note": f"learned from {self.context.targets[related]} too"}
        elif any(isinstance(part, Monotone) for part in parts_of(form)):
            details = _without_equation(details)
        member = Member(candidate.family.name, names, dict(candidate.params), form, details)
        return member, getattr(estimator, "bands_", None)

    @property
    def _gappy(self) -> Array:
        """For each input, whether it is a number that some row lacks."""
        return np.array(
            [c.categories is None and np.isnan(self.x[:, j]).any() for j, c in enumerate(self.inputs)], bool
        )

    def _predict_split(self, candidate: Candidate, split: Split) -> Array:
        values = np.full((len(split.test), len(candidate.targets)), np.nan)
        learnable = (~np.isnan(self.y[split.train][:, candidate.targets])).sum(axis=0) >= MIN_TRAINING_ROWS
        if learnable.any() and len(split.test):
            candidate = replace(candidate, targets=tuple(np.compress(learnable, candidate.targets)))
            design = self.design(split.train)
            corrected = not split.inner and len(split.train) <= _MOST_CORRECTED_ROWS
            form = self._fit(candidate, design, split.train, _Fitted, corrected)[0]
            hidden = np.vstack([self.patterns, np.zeros(self.x.shape[1], dtype=bool)])[split.pattern]
            x = _apply(design, np.where(hidden, np.nan, self.x[split.test]))
            values[:, learnable] = form.predict(x)
        return values

    def _cross_predict(self, candidate: Candidate, splits: Sequence[Split]) -> Array:
        y = self.y[:, list(candidate.targets)]
        labelled = _labelled(y)
        position = np.cumsum(labelled) - 1
        asked = [
            labelled[split.test] & ((~np.isnan(y[split.train])).sum(axis=0).min() >= MIN_TRAINING_ROWS)
            for split in splits
        ]
        pairs = [
            (position[split.train[labelled[split.train]]], position[split.test[wanted]])
            for split, wanted in zip(splits, asked, strict=True)
            if wanted.any()
        ]
        context = self._context(candidate.family, candidate.targets).take(labelled)
        x = _apply(self.design(np.flatnonzero(labelled)), self.x[labelled])[:, : len(context.names)]
        estimator = candidate.family.build(candidate.params, candidate.seed)
        parts = estimator.cross_predict(
            x, y[labelled] if candidate.family.multi_target else y[labelled, 0], pairs, context
        )
        values = np.full((sum(map(len, asked)), y.shape[1]), np.nan)
        values[np.concatenate(asked)] = np.concatenate([np.reshape(part, (len(part), -1)) for part in parts])
        return values

    def _fit(
        self,
        candidate: Candidate,
        design: Design | None,
        rows: Array,
        as_form: Callable[[Any], Form],
        corrected: bool = True,
    ) -> tuple[Form, Any, int | None]:
        """A form from the design matrix to the targets' units, its estimator, and the other target that it learned.

        Being `corrected` to the directions is slow, so a fold's inner fits and those on many rows go without.
        """
        family, targets, steps = candidate.family, list(candidate.targets), []
        if design and candidate.imputes:
            directed = np.asarray(self.directions.signs.any(axis=1))
            steps = learn_imputing(design, self.x[rows], self._gappy, self.context.roles, directed)
        x, y = apply_steps(steps, _apply(design, self.x[rows])), self.y[rows]
        if not family.plain:
            y = y / np.where(self.baseline < 0, 1.0, x[:, self.baseline])
            y = np.log(y, out=y, where=self.log)
        width = len(self.context.names) - (len(self.features) if family.plain else 0)

        def fitted(targets: list[int], y: Array, *, signed: bool) -> Any:
            labelled = _labelled(y)
            context = self._context(family, targets).take(rows[labelled])
            estimator = family.build(candidate.params, candidate.seed)
            extras = {"context": context if signed else replace(context, directions=None)}
            extras = extras if "context" in inspect.signature(estimator.fit).parameters else {}
            estimator.fit(x[labelled, :width], y[labelled] if family.multi_target else y[labelled, 0], **extras)
            return estimator

        labelled = _labelled(y[:, targets])
        related = related_target(y, targets[0]) if candidate.across_targets else None
        if related is None:
            form = as_form(estimator := fitted(targets, y[:, targets], signed=True))
            signed = self._context(family, targets).directions is not None
            obedient = signed and getattr(estimator, "keeps_directions", False)
        else:
            trend = fitted([related], y[:, [related]], signed=True)
            values = _Fitted(trend).predict(x[:, :width])
            multiple = multiple_of(values[labelled], x[labelled, :width], y[labelled, targets[0]])
            estimator, obedient = fitted(targets, y[:, targets] - multiple * values, signed=False), False
            form = Sum([as_form(trend), as_form(estimator)], np.array([multiple, 1.0]))

        if width < x.shape[1]:
            form = Chain([Select(np.arange(width))], form)
        if corrected and design and self.directions.signs[:, targets].any() and not obedient:
            form = self.directions.obedient(form, design, x[labelled], targets)
        log, baseline = self.log[targets], self.baseline[targets]
        if not family.plain and (log.any() or (baseline >= 0).any()):
            form = Rescaled(form, log, baseline)
        return Chain(steps, form) if steps else form, estimator, related

    def _with_signs(self) -> "Problem":
        """With the signs of the columns. A baseline that moves along a target's directions would undo them."""
        design = self.design(np.arange(len(self.x)))
        assert design
        signs = self.directions.of_columns(design, design.apply(self.x))
        baseline = np.where(signs[self.baseline, np.arange(len(self.baseline))] == 0, self.baseline, -1)
        return replace(self, context=replace(self.context, directions=signs), baseline=baseline)

    def _context(self, family: Family, targets: Sequence[int]) -> Context:
        context = self.context
        width = len(context.names) - (len(self.features) if family.plain else 0)
        # The limit on bands is for the whole model, so estimators that each fit one target divide it.
        share = 1 if family.multi_target else len(context.targets)
        signs = np.zeros(0) if context.directions is None else context.directions[:width, list(targets)]
        return replace(
            context,
            directions=signs.astype(int) if signs.any() and not np.isnan(signs).any() else None,
            names=context.names[:width],
            roles=context.roles[:width],
            targets=[context.targets[t] for t in targets],
            max_bands=context.max_bands and context.max_bands // share,
        )


class _Fitted(Form):
    """An estimator wrapped as a form, to predict held-out rows. It is never stored."""

    estimator: Any

    def predict(self, x: Array) -> Array:
        return np.asarray(self.estimator.predict(x), dtype=float).reshape(len(x), -1)


def _without_equation(details: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's own equation no longer gives the predictions once they are corrected."""
    kept = {key: value for key, value in details.items() if key != "equation"}
    if "equation" in details:
        kept["note"] = "went against a declared direction and was corrected, so it has no short equation"
    if "by_target" in details:
        kept["by_target"] = {name: _without_equation(own) for name, own in details["by_target"].items()}
    return kept


def _apply(design: Design | None, x: Array) -> Array:
    return design.apply(x) if design else x


def _labelled(y: Array) -> Array:
    """The rows that have any of these targets."""
    return np.asarray(~np.isnan(y).all(axis=1))


def _medians(x: Array) -> Array:
    if not np.isnan(x).any():
        return np.median(x, axis=0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A fold may lack a column wholly.
        return np.nan_to_num(np.nanmedian(x, axis=0))


def _usable_features(data: Dataset) -> dict[str, str]:
    taken = {column.name for column in data.inputs}
    available = {column.name for column in data.inputs if column.categories is None}
    features = {}
    for name, formula in data.process.features.items():
        if name not in taken and data.inputs and formula_names(formula) <= available:
            features[name] = formula
            available.add(name)
    return features


def _roles(columns: Sequence[Column], grouping: Grouping, features: Mapping[str, str]) -> list[str]:
    roles = []
    for j, column in enumerate(columns):
        if column.categories is None:
            roles.append("composition" if j in grouping.composition else column.role)
        else:
            roles += ["category"] * len(column.categories)
    return roles + ["derived"] * len(features)
