"""The conformance checks of a family."""

import inspect
import math
import random
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from optuna.distributions import CategoricalDistribution

from stoker.declare.checks import faults_of, space_faults
from stoker.declare.family import ENGINE_PARAMETERS, Context, Family, Shape, for_shape
from stoker.declare.space import check_conditions, contains
from stoker.runtime import Array
from stoker.runtime.archive import read_archive, write_archive
from stoker.runtime.blends import Member
from stoker.runtime.foreign import Foreign, store_estimator
from stoker.runtime.headers import did_you_mean
from stoker.testing.assertions import failure_context, require, require_close, require_none
from stoker.testing.simulated import matrices

_MAX_CORNERS = 64
_NEW_ROWS = 12
_SENSOR_BANDS = 8
_OTHER_SIZES = (8, 2000)


@dataclass(frozen=True)
class FamilyCase:
    """A family on a small simulated job."""

    family: Family
    spectral: bool
    rows: int = 36
    max_bands: int | None = None

    @cached_property
    def _all(self) -> tuple[Array, Array, Context]:
        count = 2 if self.family.multi_target else 1
        own = list(self.family.targets or ())[:count]
        x, y, context = matrices(self.rows + _NEW_ROWS, len(own) or count, self.spectral)
        return x, y, replace(context, targets=own or context.targets)

    @property
    def x(self) -> Array:
        return self._all[0][: self.rows].copy()

    @property
    def y(self) -> Array:
        return self._all[1][: self.rows, slice(None) if self.family.multi_target else 0].copy()

    @property
    def new(self) -> Array:
        return self._all[0][self.rows :].copy()

    @property
    def context(self) -> Context:
        return replace(self._all[2].take(np.arange(self.rows)), max_bands=self.max_bands)

    @property
    def shape(self) -> Shape:
        c = self.context
        groups = len(set(c.groups))
        return Shape(self.rows, self.rows, groups, len(c.names), len(c.targets), c.axis, c.signal, self.max_bands)

    @property
    def unsuited(self) -> str | None:
        return self.family.unsuited(self.shape) if self.family.unsuited else None

    @property
    def usual(self) -> dict[str, Any]:
        """Its first start, and the middle of the space for what that leaves out."""
        space = for_shape(self.family.space, self.shape)
        start = next(iter(for_shape(self.family.starts, self.shape)), {})
        return {name: start[name] if name in start else _middle(each) for name, each in space.items()}

    def fit(
        self, x: Array | None = None, y: Array | None = None, rows: Array | None = None, params: Mapping[str, Any] = {}
    ) -> Any:
        x, y, context = self.x if x is None else x, self.y if y is None else y, self.context
        if rows is not None:
            x, y, context = x[rows], y[rows], context.take(rows)
        estimator = self.family.build(params or self.usual, seed=0)
        estimator.fit(x, y, **{"context": context} if "context" in inspect.signature(estimator.fit).parameters else {})
        return estimator

    def predict(self, estimator: Any, x: Array | None = None) -> Array:
        x = self.new if x is None else x
        values = np.asarray(estimator.predict(x), dtype=float)
        wanted = (len(x), self.shape.targets)
        require(values.shape in (wanted, wanted[: 1 + (wanted[1] > 1)]), f"predict gives {values.shape}, not {wanted}.")
        require(np.isfinite(values).all(), "It predicts NaN or infinity.")
        return values.reshape(wanted)


def family_is_declared_soundly(case: FamilyCase) -> None:
    """The space, the starts and the trials are valid for a small, a usual and a large job."""
    family = case.family
    require_none(faults_of(family, Family))
    parameters = [*family.build({}, 0).get_params(), *ENGINE_PARAMETERS]
    for rows in (case.rows, *_OTHER_SIZES):
        shape = replace(case.shape, rows=rows, samples=rows)
        if family.unsuited and family.unsuited(shape):
            continue
        with failure_context(f"with {rows} rows"):
            space = for_shape(family.space, shape)
            require_none(space_faults(space, "Its space"))
            check_conditions(family, space)
            for name in (*space, *family.conditions):
                require(name in parameters, f"Its estimator has no parameter {name!r}.{did_you_mean(name, parameters)}")
            for start in for_shape(family.starts, shape):
                for name in start.keys() & {*space} if callable(family.space) else start:
                    inside = name in space and contains(space[name], start[name])
                    require(inside, f"The start {name}={start[name]!r} is outside the space, so it is never tried.")
            for count in ("trials", "tuned_trials"):
                require(for_shape(getattr(family, count), shape) >= 1, f"{count} must be at least 1.")
    require(not case.unsuited, f"It declines the kit's job ({case.unsuited}). Try spectral={not case.spectral}.")


def every_corner_fits(case: FamilyCase) -> None:
    """Each combination of the space's ends and choices fits, and predicts finite numbers."""
    for params in corners(for_shape(case.family.space, case.shape)):
        with failure_context(f"narrow the space, or fix the estimator, at {params}"):
            case.predict(case.fit(params=params))


def awkward_data_fits(case: FamilyCase) -> None:
    """It fits six rows, a constant and a repeated column, and gaps in the targets if it is `multi_target`."""
    if not (few := replace(case, rows=6)).unsuited:
        with failure_context("on 6 rows, which a fold may have (or decline them with unsuited)"):
            few.predict(few.fit())
    with failure_context("with a constant and a repeated column"):
        x = case.x
        x[:, 2], x[:, 3] = x[0, 2], x[:, 1]
        case.predict(case.fit(x))
    if case.shape.targets > 1:
        with failure_context("with NaN for gaps in y"):
            y = case.y
            y[::3, 0] = y[1::3, 1] = np.nan
            case.predict(case.fit(y=y))


def data_is_left_unchanged(case: FamilyCase) -> None:
    """`fit` and `predict` do not write to their arrays, which other members of a blend share."""
    x, y, new = case.x, case.y, case.new
    case.predict(case.fit(x, y), new)
    for name, given, was in (("fit's X", x, case.x), ("fit's y", y, case.y), ("predict's X", new, case.new)):
        require(np.array_equal(given, was), f"It changes {name}. Work on a copy.")


def a_seed_repeats(case: FamilyCase) -> None:
    """Two fits with one seed predict exactly the same, whatever the global random state."""
    first = case.predict(case.fit())
    random.random(), np.random.random()  # noqa: NPY002 (an estimator must not depend on this one)
    message = "Two fits differ. Draw all random numbers from a constructor parameter named random_state."
    require(np.array_equal(first, case.predict(case.fit())), message)


def a_row_ignores_its_batch(case: FamilyCase) -> None:
    """A row's prediction is the same alone, and among other rows in any order."""
    estimator, message = case.fit(), "A row's prediction depends on the other rows. Learn any scaling in fit."
    together = case.predict(estimator)
    require_close(np.vstack([case.predict(estimator, row[None]) for row in case.new]), together, message)
    require_close(case.predict(estimator, case.new[::-1])[::-1], together, message)


def save_and_load_agree(case: FamilyCase) -> None:
    """Its plain form, or what skops stores, predicts as the estimator does; and `describe()` can be stored."""
    estimator = case.fit()
    form = estimator.to_form() if hasattr(estimator, "to_form") else store_estimator(estimator, case.family)
    details = estimator.describe() if hasattr(estimator, "describe") else {}
    with tempfile.TemporaryDirectory() as folder, failure_context("to_form() and describe() must give plain values"):
        write_archive(Member(case.family.name, case.context.targets, case.usual, form, details), Path(folder, "m"))
        loaded = read_archive(Path(folder, "m")).form
    if isinstance(loaded, Foreign):
        import skops.io

        # The plugin, which would vouch for these types, may not be installed yet.
        vars(loaded)["estimator"] = skops.io.loads(loaded.payload.tobytes(), trusted=list(case.family.trusted_types))
    message = "The stored estimator predicts other numbers than the fitted one. Fix to_form(), or what skops keeps."
    require_close(loaded.predict(case.new), case.predict(estimator), message)


def it_can_be_sent_to_workers(case: FamilyCase) -> None:
    """The family can be pickled."""
    with failure_context("keep locks, open files and connections out of the class"):
        cloudpickle.loads(cloudpickle.dumps(case.family)).build(case.usual, 0)


def its_shortcut_is_honest(case: FamilyCase) -> None:
    """`cross_predict`, if it has one, gives what refitting gives, and never sees a held-out row's target."""
    if not hasattr(case.family.build({}, 0), "cross_predict"):
        return
    fold = np.arange(case.rows) % 4
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(2)]

    def shortcut(y: Array) -> list[Array]:
        parts = case.family.build(case.usual, 0).cross_predict(case.x, y, splits, case.context)
        return [np.reshape(part, (len(part), -1)) for part in parts]

    parts, altered = shortcut(case.y), case.y
    altered[splits[0][1]] = 3 * altered[splits[0][1]][::-1]
    require_close(shortcut(altered)[0], parts[0], "cross_predict learns from the targets of the rows that it predicts.")
    for part, (train, test) in zip(parts, splits, strict=True):
        refitted = case.predict(case.fit(rows=train), case.x[test])
        require_close(part, refitted, "cross_predict differs from fitting on each split's training rows.")


def it_keeps_to_its_bands(case: FamilyCase) -> None:
    """If it is `band_limited`, `bands_` is within `max_bands`, and no other band changes a prediction."""
    if not case.family.band_limited:
        return
    case = replace(case, spectral=True, max_bands=_SENSOR_BANDS)
    estimator = case.fit()
    require(getattr(estimator, "bands_", None) is not None, "It is band_limited, so fit must set bands_.")
    bands = np.unique(estimator.bands_)
    require(len(bands) <= _SENSOR_BANDS, f"It reads {len(bands)} bands where max_bands is {_SENSOR_BANDS}.")
    sensor = np.where(np.isin(np.arange(case.shape.columns), bands), case.new, 0.0)
    require_close(case.predict(estimator, sensor), case.predict(estimator), "It reads bands that bands_ leaves out.")


FAMILY_CHECKS = (
    family_is_declared_soundly,
    every_corner_fits,
    awkward_data_fits,
    data_is_left_unchanged,
    a_seed_repeats,
    a_row_ignores_its_batch,
    save_and_load_agree,
    it_can_be_sent_to_workers,
    its_shortcut_is_honest,
    it_keeps_to_its_bands,
)


def corners(space: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The corners of a space. Of very many, a fixed sample in which every end and every choice occurs."""
    ends = [
        each.choices if isinstance(each, CategoricalDistribution) else (each.low, each.high) for each in space.values()
    ]
    if math.prod(map(len, ends)) <= _MAX_CORNERS:
        chosen: Any = product(*ends)
    else:
        count, shuffler = max(_MAX_CORNERS, *map(len, ends)), np.random.default_rng(0)
        chosen = zip(*([each[k % len(each)] for k in shuffler.permutation(count)] for each in ends), strict=True)
    return (dict(zip(space, values, strict=True)) for values in chosen)


def _middle(each: Any) -> Any:
    if isinstance(each, CategoricalDistribution):
        return each.choices[0]
    middle = math.sqrt(each.low * each.high) if each.log else (each.low + each.high) / 2
    return each.low + round((middle - each.low) / each.step) * each.step if each.step else middle
