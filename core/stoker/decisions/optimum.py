"""`stoker.optimize`: the best settings for a feedstock."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from stoker.decisions.feedstocks import Feedstock, FeedstockFinder, FeedstockLike
from stoker.decisions.goals import Goal, Objective, Texts
from stoker.decisions.proposals import Proposal, name_runs, only_for, predict_runs, run_table, weak_targets
from stoker.decisions.runs import RunMaker
from stoker.decisions.search import Population, search
from stoker.decisions.settings import Vary, choose_settings, describe_value, read_values
from stoker.declare.figure import Figure
from stoker.model import Model, ModelLike, as_model
from stoker.runtime import Array, StokerError
from stoker.write.markup import amount

MOST_POINTS = 200
_TRAINING_STARTS = 60
_OUTSIDE = 1e6
"""The violation of a run outside the domain, which ranks below any run inside."""


@dataclass(frozen=True, repr=False)
class Optimum(Proposal):
    """The result of `optimize`. Its `table` holds each feedstock's best feasible run, or its Pareto front.

    Attributes:
        goals: What was maximised or minimised.
        closest: For each feedstock with no feasible run, the run that came nearest.
    """

    goals: Sequence[Goal]
    closest: pd.DataFrame

    @property
    def feasible(self) -> bool:
        """Whether every feedstock has a run that meets the constraints."""
        return self.closest.empty

    @property
    def figure(self) -> Figure | None:
        """The Pareto plot. None with one goal, or with no feasible run."""
        if len(self.goals) < 2 or self.table.empty:
            return None
        from stoker.decisions.pareto_plot import pareto_figure

        return pareto_figure(self, self.goals)

    def save_plot(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the Pareto plot to `path`, as SVG, PNG or PDF. `overwrite` replaces a file of yours."""
        from stoker.decisions.pareto_plot import check_plot
        from stoker.write.plots import save_plot

        check_plot(path, len(self.goals))
        if not ((figure := self.figure) and figure.draw):
            raise StokerError("No run is feasible, so there is nothing to plot. Loosen a constraint.")
        save_plot(figure.draw, path, overwrite)

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"feasible": self.feasible, "closest": self.closest.to_dict("records")}

    def _html_parts(self) -> list[str]:
        if not ((figure := self.figure) and figure.draw):
            return super()._html_parts()
        from stoker.write.plots import SvgRenderer, house_style

        with house_style():
            return [*super()._html_parts(), SvgRenderer().svg(figure.draw)]


def optimize(
    model: ModelLike,
    *,
    maximize: Texts = None,
    minimize: Texts = None,
    require: Texts = None,
    feedstock: FeedstockLike = None,
    fixed: Mapping[str, Any] | None = None,
    vary: Vary = None,
    cautious: bool = True,
    points: int = 12,
    seed: int = 0,
) -> Optimum:
    """Find the operator's settings that are best for the goals, within the model's domain.

    Args:
        model: A model, a training's result, or anything that `load` takes.
        maximize: One or more goals. Each is a target, a setting or a formula of them.
        minimize: Goals to make small. Two or more goals in all give a Pareto front.
        require: One or more constraints, such as `"y >= 22"` for a target named y.
        feedstock: A name from training, a mapping of its analysis, or a file or DataFrame with a row for each.
        fixed: Values at which to hold inputs, by name.
        vary: The inputs to vary, or a mapping of them to `(low, high)` or a list of levels. By default, all settings.
        cautious: Judge constraints by the worse end of the 90% interval. If false, by the predicted value.
        points: The most runs of a Pareto front, up to 200.
        seed: The same seed gives the same result.

    Returns:
        The best runs. If a feedstock has none that is feasible, `feasible` is false and `notes` says why.

    Raises:
        StokerError: The model has no settings, or a name, value or file cannot be used.
    """
    model = as_model(model)
    if not model.inputs:
        raise StokerError("A model of spectra has no settings to optimize. To choose samples, use stoker suggest.")
    objective = Objective(model, maximize, minimize, require)
    if not objective.goals:
        names = ", ".join(column.name for column in model.targets)
        raise StokerError(f"Name a goal with --maximize or --minimize. The targets are: {names}.")
    if not 1 <= points <= MOST_POINTS or seed < 0:
        raise StokerError(f"Give --points from 1 to {MOST_POINTS}, and a --seed of 0 or more.")
    given = read_values(model, fixed)
    settings = choose_settings(model, vary, given, objective.constraints)
    finder = FeedstockFinder(model, settings, given)
    feeds = finder.find(feedstock)
    maker = finder.run_maker([setting.within_training() for setting in settings])
    problem = _Problem(model, objective, maker, cautious)

    tables, matrices, feasible, notes = [], [], [], []
    notes += [
        f"{column.name} is searched only within its training range, {column.span[0]:g} to {column.span[1]:g}."
        for column in (setting.column for setting in settings if setting.extrapolates)
    ]
    for feed in feeds:
        runs, infeasibility = problem.solve(feed, points, np.random.default_rng(seed))
        tables.append(run_table(model, runs, objective))
        matrices.append(np.column_stack([runs[column.name] for column in model.inputs]))
        notes += filter(None, [infeasibility or problem.edge_note(feed, runs)])
        feasible += [not infeasibility] * len(tables[-1])
    table = pd.concat(tables, ignore_index=True)
    moved = np.any([finder.moved(x, feed.x) for x, feed in zip(matrices, feeds, strict=True)], axis=0)
    notes = [*finder.notes, *finder.held_note(moved), *maker.notes(np.vstack(matrices), moved), *notes]
    leading = [column.name for column in (*(setting.column for setting in settings), *compress(model.inputs, moved))]
    if feeds[0].name:
        header = name_runs(table, "feedstock", np.repeat([feed.name for feed in feeds], list(map(len, tables))))
        leading = [header, *leading] if len(feeds) > 1 else leading

    x, known = np.array([feed.x for feed in feeds]), np.array([feed.known for feed in feeds])
    notes += weak_targets(model, objective, model.recognise(x) if model.feedstocks else known)
    best, closest = (table[rows].reset_index(drop=True) for rows in (feasible, np.logical_not(feasible)))
    return Optimum(model, problem.title(feeds), best, notes, leading, objective.predicted, objective.goals, closest)


class _Problem:
    def __init__(self, model: Model, objective: Objective, maker: RunMaker, cautious: bool) -> None:
        self.model, self.goals, self.constraints = model, objective.goals, objective.constraints
        self.maker, self.settings, self.cautious = maker, list(maker.settings.values()), cautious
        self.smaller_model = only_for(model, objective)

    def title(self, feeds: Sequence[Feedstock]) -> str:
        title = f"Settings for {' and '.join(map(str, self.goals))}"
        if self.constraints:
            end = "the cautious end of the 90% interval" if self.cautious else "the predicted value"
            predicted = any(constraint.quantity.targets for constraint in self.constraints)
            title += f" with {' and '.join(map(str, self.constraints))}" + (f" (by {end})" if predicted else "")
        return f"{title}, for {feeds[0].name}" if len(feeds) == 1 and feeds[0].name else title

    def solve(self, feed: Feedstock, points: int, random: np.random.Generator) -> tuple[dict[str, Array], str]:
        """The best runs; or the run nearest to feasible, and why it is not."""
        trained = random.permutation(self.model.evidence.x)[:_TRAINING_STARTS]
        starts = np.column_stack([setting.share_of(trained[:, setting.j]) for setting in self.settings])
        tried = search(lambda shares: self._evaluate(feed, shares, self.cautious), self.settings, starts, random)
        best = tried.take(tried.best(points))
        x, possible = self.maker.make(best.shares, feed.x)
        runs = predict_runs(self.model, x, feed.known)
        if not possible[0]:
            return runs, f"{_nothing_for(feed)}: {self.maker.obstacle(x[0])}."
        return runs, self._infeasibility(feed, runs, tried) if best.violations[0] else ""

    def edge_note(self, feed: Feedstock, runs: Mapping[str, Array]) -> str:
        """A note if the single best run lies at the end of a training range. Nothing lies beyond an end at zero."""
        columns = [setting.column for setting in self.settings if not setting.levels]
        ends = ", ".join(column.name for column in columns if runs[column.name][0] in filter(None, column.span))
        if len(self.goals) > 1 or not ends:
            return ""
        whose = f"for {feed.name} " if feed.name else ""
        return f"The best run {whose}is at the end of the training range of {ends}. A better one may lie beyond it."

    def _evaluate(self, feed: Feedstock, shares: Array, cautious: bool) -> Population:
        x, possible = self.maker.make(shares, feed.x)
        runs = predict_runs(self.smaller_model, x, feed.known)
        fitnesses = np.column_stack([goal.fitness(runs) for goal in self.goals])
        missed = sum((c.shortfall(runs, cautious) for c in self.constraints), np.zeros(len(shares)))
        usable = runs["in_domain"] & ~np.isnan(fitnesses.sum(axis=1) + missed)
        violations = np.nan_to_num(missed).clip(max=_OUTSIDE / 2) + _OUTSIDE * (~usable + 2 * ~possible)
        return Population(shares, np.nan_to_num(fitnesses, nan=-np.inf), violations)

    def _infeasibility(self, feed: Feedstock, nearest: Mapping[str, Array], tried: Population) -> str:
        start = _nothing_for(feed)
        if tried.violations.min() >= _OUTSIDE:
            if nearest["in_domain"][0]:
                return f"{start}: a formula is undefined at every setting."
            return f"{start}: every setting is outside the model's domain ({nearest['note'][0]})."
        unmet = [
            f"{amount(c.reached(nearest, self.cautious)[0], c.quantity.unit, 4)} against {c}"
            for c in self.constraints
            if c.shortfall(nearest, self.cautious)[0]
        ]
        where = ", ".join(describe_value(s.column, nearest[s.column.name][0]) for s in self.settings)
        said = f"{start} within the model's domain. The nearest run ({where}) reaches {' and '.join(unmet)}."
        if self.cautious and not self._evaluate(feed, tried.shares[tried.ranking()[:400]], False).violations.all():
            said += " The predicted values can meet the constraints, but their intervals cannot. See --expected."
        return said


def _nothing_for(feed: Feedstock) -> str:
    return f"Nothing is feasible for {feed.name}" if feed.name else "Nothing is feasible"
