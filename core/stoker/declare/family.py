"""A family: a scikit-learn regressor and its search space."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

    from stoker.runtime import Column
    from stoker.runtime.parts import Array

T = TypeVar("T")

ENGINE_PARAMETERS = ("plain", "imputing", "across_targets")
IMPUTING = ("median", "regression")


@dataclass(frozen=True)
class Shape:
    """The size of a job, for spaces and trial counts that scale with it.

    It counts the `rows` that have a target, the distinct `samples` and the `groups` among them, the matrix's `columns`
    (with indicators and features), and the `targets` that one estimator fits.
    """

    rows: int
    samples: int
    groups: int
    columns: int
    targets: int = 1
    axis: "Array | None" = None
    """The wavelengths in nm, when the columns are bands."""
    signal: str = ""
    """"reflectance", "absorbance", or empty when unknown."""
    max_bands: int | None = None
    """The most bands that one fitted estimator may read, counting those its pretreatment needs."""
    derived: bool = False
    """Whether the process adds features or transforms a target, so that a `plain` fit would differ."""
    gaps: bool = False
    """Whether a numeric input has gaps, so that `imputing` matters."""
    other_rows: int = 0
    """The most rows that have one of the other targets. It is 0 where `across_targets` cannot apply."""


@dataclass(frozen=True)
class Context:
    """What a matrix's rows and columns are. Passed to any `fit` that has a `context` parameter.

    `names` are the columns of X and `targets` those of y. `axis`, `signal` and `max_bands` are as in `Shape`.
    """

    samples: "Array"
    """An integer for each row; replicates share one and must stay together in any inner validation."""
    groups: "Array"
    """An integer for each row; rows of one study or feedstock share one."""
    names: Sequence[str] = ()
    roles: Sequence[str] = ()
    """For each column: "operator", "feedstock", "composition" (it identifies the feedstock), "category"
    (an indicator), "derived" or "band"."""
    targets: Sequence[str] = ()
    axis: "Array | None" = None
    signal: str = ""
    max_bands: int | None = None
    columns: "Mapping[str, Column]" = field(default_factory=dict)
    """By name, each input, constant input and target, with its unit, basis and range."""
    directions: "Array | None" = None
    """(columns, targets): 1 where y must not fall as that column rises, -1 where it must not rise, else 0.

    None where no direction is declared, or a feature has no one sign. A fit that goes the wrong way is corrected.
    """

    def take(self, rows: "Array") -> "Context":
        """The context of the `rows` at these positions, or under this mask."""
        return replace(self, samples=self.samples[rows], groups=self.groups[rows])


Space: TypeAlias = "Mapping[str, BaseDistribution] | Callable[[Shape], Mapping[str, BaseDistribution]]"
Conditions: TypeAlias = Mapping[str, Mapping[str, Sequence[Any]]]


@dataclass(frozen=True)
class Family:
    """A regressor that any process can use. The engine gives it a float matrix with no gaps.

    The estimator's `random_state` is set if it has one. It may also offer:

    - `fit(X, y, context=None)`: receive a `Context`.
    - `to_form()`: return itself as a `stoker.runtime` form. Without this it is stored with skops.
    - `cross_predict(X, y, splits, context)`: on an unfitted estimator, return for each `(train, test)` pair of
      row positions what fitting on `train` would predict for `test`, only sooner.
    - `describe()`: return a dict of JSON values and arrays that explain the fit. The leaderboard shows its `equation`,
      its `note` and the keys in `leaderboard`. With several targets, `by_target` may hold such a dict for each.
    - `keeps_directions = True`: it always obeys `Context.directions`, so its fits need no check.
    - `bands_`: the positions of the only columns that it reads, if the family is `band_limited`.
    """

    name: str
    """Snake case; what users type."""
    estimator: Callable[..., Any] | str
    """The class, or "module:Class" to import it only when it is used."""
    space: Space = field(default_factory=dict)
    """Optuna distributions by constructor parameter, or a function of the `Shape` that returns them.

    Three parameters are Stoker's, and the estimator does not get them: `plain`; `imputing`, which fills a gap with the
    "median" or by "regression" on the other inputs; and `across_targets`, which if true first fits the most closely
    related target, and takes a multiple of that fit as the trend.
    """
    _: KW_ONLY
    summary: str = ""
    """One line for `stoker processes`."""
    starts: Sequence[Mapping[str, Any]] | Callable[[Shape], Sequence[Mapping[str, Any]]] = ()
    """Good settings, tried first and in this order; parameters that one leaves out are sampled."""
    trials: int | Callable[[Shape], int] = 10
    """How many trials it gets in a process's default blend, starts included."""
    tuned_trials: int | Callable[[Shape], int] = 20
    """How many it gets when the user names it; never fewer than `trials`."""
    conditions: Conditions = field(default_factory=dict)
    """Parameters that are searched only when earlier ones have certain values: `{"degree": {"kernel": ["poly"]}}`."""
    trust: tuple[float, float] = (1.0, 1.0)
    """Its prior weight in a blend, relative to the other families: on known and on unseen feedstocks."""
    targets: Sequence[str] | None = None
    """The only targets that it can predict; it is skipped for others."""
    multi_target: bool = False
    """One estimator fits all targets: y is (rows, targets), with NaN for gaps."""
    plain: bool = False
    """Fit the inputs and targets as they are, without the process's features and target transformations.

    To search both ways, put `plain` in the space.
    """
    band_limited: bool = False
    """It honours `max_bands`; other families are skipped when the user sets that."""
    unsuited: Callable[[Shape], str | None] | None = None
    """Returns the reason to skip it for a job, or None."""
    trusted_types: Sequence[str] = ()
    """The types that skops may load for it, as "module.Class"."""
    leaderboard: Sequence[str] | None = None
    """The keys of `describe()` that get a leaderboard column. By default, each that holds one number or text."""

    def build(self, params: Mapping[str, Any], seed: int) -> Any:
        """An unfitted estimator with these `params`, and with `seed` as every `random_state`."""
        factory = pkgutil.resolve_name(self.estimator) if isinstance(self.estimator, str) else self.estimator
        estimator = factory()
        seeds = {name: seed for name in estimator.get_params() if name.rpartition("__")[2] == "random_state"}
        own = {name: value for name, value in params.items() if name not in ENGINE_PARAMETERS}
        return estimator.set_params(**(seeds | own))


def for_shape(value: T | Callable[[Shape], T], shape: Shape) -> T:
    """Resolve a declaration that may depend on the job's size."""
    return value(shape) if callable(value) else value
