"""The record of how a model was made. It is stored as JSON values and arrays, and changes no prediction."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from stoker.evaluation.metrics import Score


class FindingRecord(TypedDict):
    """A remark on the training data; `rows` are numbered as in the file."""

    message: str
    rows: Sequence[int]
    serious: bool


class TrialRecord(TypedDict):
    """One setting of one family. `rmse` is by target and scheme."""

    family: str
    study: str
    number: int
    state: str
    params: Mapping[str, Any]
    value: float | None
    rmse: Mapping[str, Mapping[str, float]]
    seconds: float
    sampler: NotRequired[str | None]
    """The Optuna sampler that drew it, or None for a fixed setting. Release 0.1.0 did not record this."""


class Provenance(TypedDict):
    """What identifies the data and the code behind a model."""

    source: str
    data_sha256: str
    rows: int
    seed: int
    packages: Mapping[str, str]
    trained_at: str
    seconds: float


class AdjustmentRecord(TypedDict):
    """What `stoker.adjust` did. `trained` is what a later adjustment starts from."""

    parent: str
    method: str
    samples: int
    training_rows: int
    corrections: Sequence[Mapping[str, Any]]
    trained_scores: Sequence[Score]
    trained: NotRequired[Mapping[str, Any]]
    plant: NotRequired[Mapping[str, Any]]
    """After a Bayesian update, in place of `trained`: the first `model`, its `reference`, and all the `runs` so far."""


class Record(TypedDict):
    """`model.record`: how a model was made. Nothing in it changes a prediction, and later releases may add keys."""

    scores: Sequence[Score]
    """For each target and scheme. A target's first is its main scheme."""
    leaderboard: Sequence[Mapping[str, Any]]
    """For each target and family. Families add columns of their own."""
    trials: Sequence[TrialRecord]
    details: Mapping[str, Mapping[str, Mapping[str, Any]]]
    """By target and family, what the estimator's `describe` returned."""
    notes: Sequence[str]
    findings: Sequence[FindingRecord]
    grouping: str
    """How the rows were grouped."""
    reading: Mapping[str, Any]
    """How the file was read."""
    options: Mapping[str, Any]
    """The keywords of `stoker.train` that repeat the training."""
    provenance: Provenance
    data: NotRequired[Mapping[str, Any]]
    """The table as it was trained on, for `repeat`. It shares its arrays with the model's evidence."""
    wavelengths: NotRequired[Sequence[float]]
    """The chosen bands, under `max_bands`."""
    adjustment: NotRequired[AdjustmentRecord]
    starter: NotRequired[Mapping[str, Any]]
    """Of a starter, adjusted or not: its `constants`, the `spreads` of its errors, and what is `assumed`."""


def describe_search(trials: Sequence[TrialRecord]) -> str:
    """How many settings were fixed and how many were sampled, as words to follow "The search tried"."""
    if not all("sampler" in trial for trial in trials):
        return _settings(len(trials), "")
    samplers = Counter(trial["sampler"] for trial in trials)
    fixed, pruned = samplers.pop(None, 0), sum(trial["state"] == "pruned" for trial in trials)
    if not samplers:
        return f"{_settings(fixed, 'fixed ')} and sampled none"
    shares = ", ".join(f"{count} by its {name}" for name, count in samplers.items())
    stopped = f"; {pruned} stopped early" if pruned else ""
    return f"{_settings(fixed, 'fixed ')} and {samplers.total()} that Optuna sampled ({shares}{stopped})"


def _settings(count: int, kind: str) -> str:
    return f"{count} {kind}setting{'s' * (count != 1)}"
