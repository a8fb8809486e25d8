"""A process: the columns that describe it, and the families that suit it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd

    from stoker.declare.family import Space

GENERAL_FAMILIES = ("ridge", "gaussian_process", "extra_trees", "boosted_trees")
"""The families that suit any table. A process has these unless it names its own."""


@dataclass(frozen=True)
class Quantity:
    """What inputs and targets have in common. Each field is a parameter; all after `unit` are keywords."""

    name: str
    """Snake case; the name of the column in predictions, formulas and options."""
    unit: str = ""
    """The unit of `bounds` and of formulas, and of a column whose header states none."""
    _: KW_ONLY
    spellings: Sequence[str] = ()
    """Other headers that mean this quantity; case, spacing and units do not matter."""
    abbreviations: Sequence[str] = ()
    """Spellings that may mean something else, as "CL" does. They count only over values in the `usual` range."""
    bounds: tuple[float | None, float | None] = (None, None)
    """What is physically possible, not what is usual."""
    usual: tuple[float, float] | None = None
    """Where nearly all real values lie. It guides the template and the checks for a wrong unit, and drops nothing."""
    basis: str = ""
    """The usual basis. Stoker converts "dry", "mass ratio", and "with X" for a mixture diluted by the target `x`.

    On "with X", a target in % is a fraction, one per m3, L or mol is a concentration, and any other is the mixture's
    amount. They all convert together.
    """
    part: Literal["", "moisture", "ash", "proximate", "major", "minor", "trace"] = ""
    """Its place in the analyses of the feedstock (an input) or of the solid product (a target). See `stoker.fuels`."""


@dataclass(frozen=True, kw_only=True)
class Input(Quantity):
    """A column that is known before the run. A model uses the declared inputs that its file has."""

    role: Literal["operator", "feedstock"] = "operator"
    """Set by the operator, or given by the feedstock."""
    required: bool = False
    """Whether a model means nothing without it: a training file must have it, and a row that lacks it is blank."""
    categorical: bool = False
    """Its values are labels, not numbers."""
    varies: bool = False
    """A feedstock's property that changes from lot to lot, like moisture, and so does not identify it."""
    brings_diluent: float | str | None = None
    """The least value, or a word in the label, of runs that bring the diluent of "with X". A later input overrules."""
    water_share: float = 0.0
    """For an element of water: its share of the moisture's mass, which an analysis as received may include."""
    repeatability: float = 0.0
    """How far two analyses of one feedstock may differ, in its unit. By default, a tenth of its spread in the data."""


@dataclass(frozen=True, kw_only=True)
class Target(Quantity):
    """A column that is measured after the run."""

    formula: str = ""
    """How to derive it from inputs and other targets, where the file does not give it. Predictions obey it."""
    at_least: str = ""
    """A formula that it never falls below. Predictions equal it where the data do."""
    default: bool = True
    """Whether it is trained without being named; a product's analyses that only feed formulas are not."""
    log: bool = False
    """Whether its errors grow with its size, so that its logarithm is the better thing to fit."""
    baseline: str | Sequence[str] = ""
    """An input or feature that it is roughly proportional to; of several, the first that the file has."""
    atomic: float = 0.0
    """For a "mass ratio" of two elements, the factor that makes it an atomic ratio."""
    falls_with: Sequence[str] = ()
    """Numeric inputs that never raise it when they rise and all else stays. Declare only what is always true."""
    rises_with: Sequence[str] = ()
    """Numeric inputs that never lower it when they rise and all else stays."""


@dataclass(frozen=True)
class PublicData:
    """A published table that is downloaded on request."""

    name: str
    url: str
    sha256: str
    """The file's checksum; a download that differs is refused."""
    credit: str
    """The authors, source and licence, which are shown with the download."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers that the process does not recognise by itself, with its names for them."""


@dataclass(frozen=True)
class Process:
    """A process's columns, formulas and families. A fault in it raises `StokerError` when it is first used."""

    name: str
    """Snake case; what users type."""
    summary: str = ""
    """One line for `stoker processes`."""
    _: KW_ONLY
    inputs: Sequence[Input] = ()
    """What is known before a run. With none, and no `spectral`, every column that has no other use is an input."""
    targets: Sequence[Target] = ()
    """What is measured after a run. With none, the user names the targets with `--target`."""
    features: Mapping[str, str] = field(default_factory=dict)
    """Formulas over inputs and earlier features, by name; one is used when the file has what it reads."""
    totals: Sequence[Sequence[str]] = ()
    """Sets of columns that may sum to 100%. Predictions never pass that, and reach it where the data do."""
    spectral: bool = False
    """The inputs are columns named by wavelength."""
    families: Sequence[str] = GENERAL_FAMILIES
    """The families that are tried by default, cheapest first. A user can name any installed family."""
    spaces: Mapping[str, "Space"] = field(default_factory=dict)
    """By family: distributions that replace the family's own, parameter by parameter."""
    example: "Callable[[int, int], pd.DataFrame] | None" = None
    """`example(rows, seed)` simulates a table that trains with no options."""
    example_rows: int = 60
    """The size of the example that the demo trains on."""
    public_data: Sequence[PublicData] = ()
    """Published tables, for `stoker example --public`."""
    starters: Sequence[Any] = ()
    """Its `Starter`s, which predict with no data. The first is `starter:NAME`."""
    statistics: "Callable[[Any], Sequence[Mapping[str, Any]]] | None" = None
    """The field's own figures for a trained model: records with `target` and `scheme`, added to its scores."""
    late_families: Mapping[str, int] = field(default_factory=dict)
    """Families that join the default only on large data: by name, the least number of samples."""
    wrong_values: "Callable[[Any, Any, Any], Any] | None" = None
    """Finds mistyped targets, which are then not trained on: `wrong_values(x, y, context)` gives an array like y, with
    the expected value in place of each wrong one and NaN elsewhere."""
    tour: "Callable[[Any, Path], Iterable[str]] | None" = None
    """Further steps for the demo: `tour(model, folder)` writes files into the folder, and yields lines to show."""
