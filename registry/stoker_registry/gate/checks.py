"""The gate's checks of skill, columns and accuracy. `Registry.verify` checks the stored examples.

A candidate is clearly worse if its RMSE on any one set of rows is over twice the holder's. It is so too if the ratio
exceeds both 1 + √(2/n) and 1.1, and a one-sided sign-flip test of the n samples' absolute errors is significant at 5%,
divided by the number of targets. The floor is 1.25 on training rows that the models do not share, where a held-out
prediction meets one from a full fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from stoker.evaluation.metrics import best_baseline, has_skill, rmse
from stoker.model import Model
from stoker_registry.gate import contract
from stoker_registry.gate.contests import Contest, Measurements, contests_on_file, contests_on_training_rows

CANDIDATE, HOLDER = 0, 1  # Their positions in a contest.
_FEWEST_SAMPLES = 5
_WORSE, _WORSE_IF_UNEVEN, _FAR_WORSE = 1.1, 1.25, 2.0
_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Check:
    """The result of one check. `detail` gives the reason in words."""

    name: str
    passed: bool
    detail: str


def check_skill(model: Model) -> Check:
    """Whether the model beats the mean, and in a log the last known value, on at least one target."""
    main = {score["target"]: score for score in reversed(model.record["scores"])}
    scores = [main[column.name] for column in model.targets if column.name in main]
    skilled = [score for score in scores if has_skill(score)]
    baselines = " or ".join(dict.fromkeys(best_baseline(score).name for score in skilled or scores)) or "the mean"
    if skilled:
        return Check("skill", True, f"it beats {baselines} on {', '.join(score['target'] for score in skilled)}")
    return Check("skill", False, f"it predicts no target better than {baselines.replace('the ', 'its ')}")


def check_against_holder(candidate: Model, holder: Model, given: Measurements | None) -> list[Check]:
    """The checks of columns and accuracy. `given` holds new measurements to compare on."""
    models = [candidate, holder]
    contests = _comparable(contests_on_file(models, given)) if given else []
    # New measurements decide the targets that they have. If they decide none, training rows do not replace them.
    if contests or not given:
        decided = {each.target for each in contests}
        contests += [each for each in _comparable(contests_on_training_rows(models)) if each.target not in decided]
    units = [{column.name: column.label for column in each.targets} for each in models]
    contests = [each for each in contests if units[CANDIDATE][each.target] == units[HOLDER][each.target]]
    return [_check_columns(candidate, holder), _check_accuracy(contests, holder)]


def _check_columns(candidate: Model, holder: Model) -> Check:
    if breaches := list(contract.breaches(candidate, holder)):
        return Check("columns", False, f"against {holder.reference}, {'; '.join(breaches)}")
    kept = f"it keeps the columns, units and bases of {holder.reference}"
    read = {column.name for column in candidate.inputs}
    ignored = ", ".join(column.name for column in holder.inputs if column.name not in read)
    return Check("columns", True, f"{kept}, but ignores {ignored}" if ignored else kept)


def _comparable(contests: Sequence[Contest]) -> list[Contest]:
    """Those with predictions from both models, and enough independent rows."""
    return [each for each in contests if len(each.truth) == 2 and len(set(each.clusters.tolist())) >= _FEWEST_SAMPLES]


def _check_accuracy(contests: Sequence[Contest], holder: Model) -> Check:
    if not contests:
        return Check(
            "accuracy",
            False,
            f"it cannot be compared with {holder.reference}: fewer than {_FEWEST_SAMPLES} samples have a prediction "
            "from both that was made without training on them. Give new measurements with --data",
        )
    targets = {each.target for each in contests}
    threshold = NormalDist().inv_cdf(1 - _FALSE_ALARMS / len(targets))
    ranked = sorted(contests, key=_ratio, reverse=True)
    worse: dict[str, Contest] = {}
    for each in ranked:
        if _ratio(each) > _FAR_WORSE or (_ratio(each) > _margin(each) and _z_score(each) > threshold):
            worse.setdefault(each.target, each)
    if worse:
        figures = "; ".join(map(_figures, worse.values()))
        return Check("accuracy", False, f"it is clearly worse than {holder.reference} for {figures}")
    detail = f"it is not clearly worse than {holder.reference}; its weakest result is {_figures(ranked[0])}"
    if unjudged := [column.name for column in holder.targets if column.name not in targets]:
        detail += f"; no rows to compare {', '.join(unjudged)} on"
    return Check("accuracy", True, detail)


def _errors(contest: Contest, model: int) -> np.ndarray:
    return np.abs(contest.predicted[model] - contest.truth[model])


def _rmse(contest: Contest, model: int) -> float:
    return rmse(_errors(contest, model))


def _ratio(contest: Contest) -> float:
    """Errors too small to matter count as equal."""
    floor = 1e-6 * float(np.std(contest.truth[HOLDER])) or 1e-12
    return max(_rmse(contest, CANDIDATE), floor) / max(_rmse(contest, HOLDER), floor)


def _margin(contest: Contest) -> float:
    """At least two standard errors of an RMSE, since on few rows a different split alone changes it that much."""
    noise = (2 / len(np.unique(contest.clusters))) ** 0.5
    return max(_WORSE if contest.even else _WORSE_IF_UNEVEN, 1 + noise)


def _z_score(contest: Contest) -> float:
    """The sign-flip test on each cluster's difference in absolute error, by its normal approximation."""
    cluster = np.unique(contest.clusters, return_inverse=True)[1]
    excess = np.bincount(cluster, _errors(contest, CANDIDATE) - _errors(contest, HOLDER))
    return float(excess.sum() / np.linalg.norm(excess)) if excess.any() else 0.0


def _figures(contest: Contest) -> str:
    against = f"RMSE {_rmse(contest, CANDIDATE):.3g} against {_rmse(contest, HOLDER):.3g}"
    return f"{contest.target} ({against} on {contest.rows}, n = {len(contest.clusters)})"
