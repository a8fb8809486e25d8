"""`stoker.suggest`: the experiments most worth making next.

A Gaussian process is fitted to up to 1,000 training rows, or for spectra to 12 principal components of their standard
normal variates. With no goal, each pick lowers its mean posterior variance most. With a goal, each has the greatest
expected improvement around the model's own prediction. A pick counts as measured before the next is chosen.

From a file, rows are skipped if they cannot be predicted, have every target measured, or were trained on. Of over 2,000
rows, 1,000 random ones and the 1,000 most unusual are compared.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from stoker.decisions.candidates import Candidates, make_candidates, read_candidates
from stoker.decisions.feedstocks import FeedstockLike
from stoker.decisions.goals import Objective, Texts, as_list, find_column
from stoker.decisions.proposals import Proposal, name_runs, only_for, predict_runs, run_table, weak_targets
from stoker.decisions.settings import Vary
from stoker.decisions.uncertainty import FittedScale, Posterior, StarterPosterior, scaled_rows
from stoker.model import Model, ModelLike, as_model
from stoker.runtime import Array, StokerError

MOST_SUGGESTIONS = 200
_REFERENCE_ROWS = 400
_DRAWS = 128
_SPACING = 0.15
"""How far apart suggestions stay, as a share of the usual distance between two candidates."""


def suggest(
    model: ModelLike,
    n: int = 5,
    *,
    candidates: pd.DataFrame | str | os.PathLike[str] | None = None,
    sheet: str | None = None,
    targets: Texts = None,
    maximize: Texts = None,
    minimize: Texts = None,
    require: Texts = None,
    feedstock: FeedstockLike = None,
    fixed: Mapping[str, Any] | None = None,
    vary: Vary = None,
    seed: int = 0,
) -> Proposal:
    """Propose `n` experiments, spread out and the most useful first.

    Args:
        model: A model, a training's result, or anything that `load` takes.
        n: How many to propose, up to 200.
        candidates: Rows to choose from, such as unlabelled spectra. By default, runs are generated.
        sheet: The sheet of the candidates' workbook.
        targets: With no goal, the experiments teach the model most about these targets. By default, all.
        maximize: Goals, as in `optimize`. The experiments are then the likeliest to improve them.
        minimize: Goals to make small.
        require: Constraints, as in `optimize`, but judged by the predicted value or by their chance of being met.
        feedstock: As in `optimize`. By default, the choice is among the training feedstocks.
        fixed: As in `optimize`.
        vary: As in `optimize`, but a range may go beyond the training range.
        seed: The same seed gives the same result.

    Returns:
        The experiments, with their predictions.

    Raises:
        StokerError: No candidate is usable, or a name, value or file cannot be used.
    """
    model = as_model(model)
    if not 1 <= n <= MOST_SUGGESTIONS or seed < 0:
        raise StokerError(f"Ask for 1 to {MOST_SUGGESTIONS} suggestions, with a --seed of 0 or more.")
    objective = Objective(model, maximize, minimize, require)
    goals, constraints = objective.goals, objective.constraints
    wanted = _targets_in_question(model, targets, objective)
    random = np.random.default_rng(seed)
    if candidates is not None:
        if feedstock is not None or fixed or vary:
            raise StokerError("The candidates' file gives every input. Leave out --feedstock, --set and --vary.")
        pool, notes = read_candidates(model, candidates, sheet, random)
        varied: list[str] = []
    elif not model.inputs:
        raise StokerError("A model of spectra has no settings. Give a file of unlabelled spectra to choose from.")
    else:
        pool, varied, notes = make_candidates(model, feedstock, fixed, vary, constraints, random)

    runs = predict_runs(only_for(model, objective), pool.x, pool.known) if objective.quantities else {}
    allowed = _allowed(runs, len(pool.x), objective)
    pool, runs = pool.take(allowed), {name: values[allowed] for name, values in runs.items()}
    trained, rows, local = scaled_rows(model, pool.x, pool.groups)
    typical = random.permutation(np.flatnonzero(pool.typical | ~pool.typical.any()))
    reference = typical[: 0 if goals else _REFERENCE_ROWS]
    posteriors: dict[str, Posterior] = {}
    slopes = {}
    for column, y in zip(model.targets, model.evidence.y.T, strict=True):
        if column.name in wanted and "starter" in model.record:
            posteriors[column.name] = StarterPosterior(model, column.name, pool.x, reference)
            slopes[column.name] = np.ones(1)
        elif column.name in wanted:
            scale = FittedScale(model, column.name)
            posteriors[column.name] = Posterior(trained, scale.apply(model.evidence.x, y), rows, local, reference)
            slopes[column.name] = scale.slopes(pool.x, runs[column.name]) if goals else np.ones(1)
    improvement = _ExpectedImprovement(runs, objective, posteriors, slopes, random) if goals else None
    chosen = list(islice(_picks(improvement, posteriors, rows.z, pool.samples), n))
    if len(chosen) < n:
        notes.append(f"There are only {len(chosen)} different candidates.")
    if improvement and not improvement.any_feasible:
        notes.append("The model expects no candidate to meet the constraints; these come nearest.")
    notes += weak_targets(model, objective, pool.known[chosen])

    purpose = " and ".join(map(str, goals)) or f"most to learn about {', '.join(wanted)}"
    title = f"{'Experiments' if model.inputs else 'Samples'} {'likeliest to give' if goals else 'with'} {purpose}"
    title += f", with {' and '.join(map(str, constraints))}" if constraints else ""
    table, leading = _table(model, pool.take(np.array(chosen)), objective)
    return Proposal(model, title, table, notes, [*leading, *varied], objective.predicted or wanted[:2])


def _targets_in_question(model: Model, targets: Texts, objective: Objective) -> list[str]:
    if not objective.goals:
        named = [find_column(model.targets, typed, "target") for typed in as_list(targets)]
        return list(dict.fromkeys(column.name for column in named or model.targets))
    if targets:
        raise StokerError("--target says what to learn about, and a goal what to improve. Give one or the other.")
    if not objective.targets:
        raise StokerError("No goal or constraint involves a target, so there is nothing to try out. Name a target.")
    return objective.targets


def _allowed(runs: Mapping[str, Array], count: int, objective: Objective) -> Array:
    """A mask of the candidates that meet the constraints. With a goal, those on targets are judged later."""
    allowed = np.ones(count, dtype=bool)
    for goal in objective.goals:
        allowed &= ~np.isnan(goal.fitness(runs))
    if not allowed.any():
        raise StokerError(f"The goal has no value for any candidate ({runs['note'][0] or 'it is undefined'}).")
    for constraint in objective.constraints:
        if not (objective.goals and constraint.quantity.targets):
            allowed &= constraint.shortfall(runs) == 0
            if not allowed.any():
                raise StokerError(f"No candidate is predicted to meet {constraint}. Loosen it, or widen --vary.")
    return allowed


class _ExpectedImprovement:
    """The expected improvement on the runs chosen so far, counting only outcomes that meet the constraints.

    Outcomes are drawn around the model's own predictions. Several goals take turns.
    """

    def __init__(
        self,
        runs: Mapping[str, Array],
        objective: Objective,
        posteriors: Mapping[str, Posterior],
        slopes: Mapping[str, Array],
        random: np.random.Generator,
    ) -> None:
        self.runs, self.objective, self.posteriors = runs, objective, posteriors
        half = random.normal(size=(len(posteriors), _DRAWS // 2, 1))
        self.draws = {name: z * slopes[name] for name, z in zip(posteriors, np.hstack([half, -half]), strict=True)}
        self.missed = np.zeros(len(runs["note"]))
        for constraint in objective.constraints:
            self.missed += np.nan_to_num(constraint.shortfall(runs), nan=1e9)
        self.any_feasible = bool((self.missed == 0).any())

    def __call__(self, chosen: Sequence[int]) -> Array:
        if not self.any_feasible:
            return -self.missed
        goal = self.objective.goals[len(chosen) % len(self.objective.goals)]
        fitness, feasible = goal.fitness(self.runs), self.missed == 0
        to_beat = max([np.median(fitness[feasible]), *(fitness[row] for row in chosen if feasible[row])])
        drawn = {name: self.runs[name] + z * self.posteriors[name].deviations for name, z in self.draws.items()}
        outcomes = {**self.runs, **drawn}
        gain = np.atleast_2d(np.nan_to_num(goal.fitness(outcomes) - to_beat).clip(min=0))
        for constraint in self.objective.constraints:
            gain = gain * (constraint.shortfall(outcomes) == 0)
        # Where nothing could improve, the next best feasible runs follow.
        standing = np.argsort(np.lexsort((fitness, -self.missed))) / len(fitness) - 1
        return np.where(gain.any(axis=0), gain.mean(axis=0), standing)


def _picks(
    improvement: _ExpectedImprovement | None, posteriors: Mapping[str, Posterior], z: Array, samples: Array
) -> Iterator[int]:
    """Each time, the best candidate that is not close to an earlier pick. With no goal, it lowers the variance most."""
    spacing = _SPACING * np.sqrt(2 * z.var(axis=0).sum())
    nearest, free = np.full(len(z), np.inf), np.ones(len(z), dtype=bool)
    chosen: list[int] = []
    while free.any():
        apart = free & (nearest >= min(spacing, nearest[free].max() / 2))
        utility = improvement(chosen) if improvement else sum(posterior.gains() for posterior in posteriors.values())
        chosen.append(pick := int(np.where(apart, utility, -np.inf).argmax()))
        yield pick
        nearest = np.minimum(nearest, np.linalg.norm(z - z[pick], axis=1))
        free &= (samples != samples[pick]) & (nearest > 0)
        for posterior in posteriors.values():
            posterior.observe(pick)


def _table(model: Model, chosen: Candidates, objective: Objective) -> tuple[pd.DataFrame, list[str]]:
    """The chosen runs, and the columns that name them."""
    table = run_table(model, predict_runs(model, chosen.x, chosen.known), objective)
    if not chosen.numbers.any():
        return table, [name_runs(table, "feedstock", chosen.names)] if chosen.names[0] else []
    headers = [name_runs(table, "row", chosen.numbers)]
    if any(name != f"row {number}" for name, number in zip(chosen.names, chosen.numbers, strict=True)):
        headers.insert(0, name_runs(table, "sample", chosen.names))
    return table, headers
