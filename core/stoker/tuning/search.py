"""Setting up the studies, and running them in rounds. This process is the journals' only writer."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import optuna
from optuna.trial import TrialState

from stoker.declare.process import Process
from stoker.declare.space import check_changes, resolve_space
from stoker.evaluation.grouping import Grouping
from stoker.evaluation.splits import Plan
from stoker.runtime import StokerError
from stoker.runtime.parts import fingerprint
from stoker.schema.dataset import Dataset
from stoker.tuning.journal import Journal
from stoker.tuning.logs import muted
from stoker.tuning.problem import Problem
from stoker.tuning.samplers import IGNORE_SCORES
from stoker.tuning.settings import Settings
from stoker.tuning.study import Evaluation, Study
from stoker.tuning.workers import Job, Workers, open_workers
from stoker.tuning.workers.fitter import portable

_SEARCH_SHARE_OF_BUDGET = 0.85


@dataclass(frozen=True)
class Search:
    """Finished studies, and the workers that ran them. `skipped` says why a family has no study of a target."""

    problem: Problem
    plan: Plan
    studies: Sequence[Study]
    skipped: Mapping[tuple[str, int], str]
    workers: Workers

    def remarks(self, target: int) -> dict[str, str]:
        """For each family, why it has no result for a target or how many of its trials failed; else empty."""
        remarks = {study.family.name: _failures(study) for study in self.studies if target in study.targets}
        return remarks | {family: reason for (family, t), reason in self.skipped.items() if t == target}

    def optuna_studies(self) -> dict[tuple[str, str], optuna.Study]:
        """By target and family. A family that fits all targets at once has one study for them all."""
        found = {study: study.finished() for study in self.studies}
        names = self.problem.context.targets
        return {(names[t], study.family.name): found[study] for study in self.studies for t in study.targets}


@contextmanager
def run_search(
    name: str,
    data: Dataset,
    grouping: Grouping,
    plan: Plan,
    settings: Settings,
    journals: Path | None,
    tell: Callable[[str], None],
    progress: Callable[[float], None],
) -> Iterator[Search]:
    """Search every family for the model `name`. Until the block ends, it can resume from what is under `journals`."""
    timed = settings.budget and not settings.earlier_trials
    deadline = time.monotonic() + _SEARCH_SHARE_OF_BUDGET * (settings.budget or 0) if timed else None
    check_changes(settings.families, settings.space)
    problem = Problem.of(data, grouping, plan.patterns, settings.max_bands)
    with open_workers(problem, settings, tell) as workers, muted("optuna"), ExitStack() as stack:
        tell(grouping.description)
        progress(0.0)
        settings = _without_steering(settings, tell) if plan.blind else settings
        studies, skipped = _make_studies(problem, plan, data.process, settings)  # Workers start during its imports.
        if journals:
            splits = [(split.train, split.test) for split in plan.splits]
            parts = {"context": vars(problem.context), "directions": vars(problem.directions)}
            key = fingerprint([name, settings.seed, splits, vars(problem) | parts])
            journal = stack.enter_context(Journal.hold(journals, key[:16]))
            if resumed := _resume_studies(name, studies, plan, workers, journal):
                tell(f"Resumed: {resumed} finished trials were read from the workspace.")
        else:
            for study in studies:
                study.open(name, None, None)
        _run_studies(studies, plan, workers, deadline, progress)
        yield Search(problem, plan, studies, skipped, workers)


def _without_steering(settings: Settings, tell: Callable[[str], None]) -> Settings:
    """For a plan whose scored rows must choose nothing: no pruner, and only a sampler that ignores scores."""
    harmless = settings.sampler in (None, "random") or isinstance(settings.sampler, IGNORE_SCORES)
    if not harmless or settings.pruner:
        tell(
            "No score may steer this search (it has few samples, --time or --validate holdout), so no trial is pruned, "
            "and a sampler that follows scores is replaced by random draws."
        )
    return replace(settings, sampler=settings.sampler if harmless else None, pruner=None)


def _resume_studies(name: str, studies: Sequence[Study], plan: Plan, workers: Workers, journal: Journal) -> int:
    """Open the studies with the trials that an interrupted search had finished, and return their number.

    File stamps miss a class typed into a notebook, or a file that a fit reads. So one split of each stored trial is
    fitted again, and a study starts afresh unless all of them give what is stored.
    """
    for study in studies:
        portable(study.family)  # This imports its estimator, whose files are then stamped too.
    by_name = journal.stored_trials()
    stored = {study: study.stored(by_name.get(study.study_name(name), []), journal) for study in studies}
    checks = [(study, *entry) for study in studies for entry in stored[study]]
    jobs = [(Problem.predict_splits, (result.candidate, [plan.splits[split]])) for *_, result, split in checks]
    for (study, trial, result, split), (outcome, _) in zip(checks, workers(jobs), strict=True):
        if not study.agrees(trial, result, split, outcome):
            stored[study] = []
    storage = journal.begin()
    for study in studies:
        study.open(name, storage, journal)
        for trial, result, _ in stored[study]:
            study.resume(trial, result)
    return sum(map(len, stored.values()))


def _make_studies(
    problem: Problem, plan: Plan, process: Process, settings: Settings
) -> tuple[list[Study], dict[tuple[str, int], str]]:
    """A study for each family and target, and by family and target the reason why some have none."""
    studies = []
    skipped: dict[tuple[str, int], str] = {}
    names = problem.context.targets
    for family in settings.families:
        own = tuple(t for t, name in enumerate(names) if family.targets is None or name in family.targets)
        limit = f"skipped: it predicts only {', '.join(family.targets or ())}"
        skipped |= {(family.name, t): limit for t in range(len(names)) if t not in own}
        for targets in [own] if family.multi_target and own else [(t,) for t in own]:
            try:
                shape = problem.shape(family, targets)
                if shape.max_bands is not None and not (family.band_limited and shape.max_bands):
                    reason: str | None = "it cannot keep to the limit on bands"
                else:
                    reason = family.unsuited(shape) if family.unsuited else None
                if reason:
                    skipped |= {(family.name, t): f"skipped: {reason}" for t in targets}
                    continue
                distributions = resolve_space(family, process, shape, settings.space.get(family.name, {}))
                studies.append(Study(problem, plan, family, targets, shape, distributions, settings))
            except StokerError:
                raise
            except Exception as error:
                skipped |= {(family.name, t): f"failed: {type(error).__name__}: {error}" for t in targets}
    return studies, skipped


def _run_studies(
    studies: Sequence[Study], plan: Plan, workers: Workers, deadline: float | None, progress: Callable[[float], None]
) -> None:
    """Run each study to its total. With a deadline they take turns, until it passes and each target has a model."""
    targets = {t for study in studies for t in study.targets}
    sent: deque[tuple[Study, Evaluation, list[int]]] = deque()
    start, total = time.monotonic(), sum(study.total for study in studies)

    def out_of_time() -> bool:
        late = deadline is not None and time.monotonic() > deadline
        return late and targets == {t for study in studies if study.results for t in study.targets}

    def jobs(batch: list[tuple[Study, Evaluation, list[int]]]) -> Iterator[Job]:
        for study, evaluation, splits in batch:
            for part in [splits] if study.shortcut else [[k] for k in splits]:
                if out_of_time():
                    return
                sent.append((study, evaluation, part))
                yield Problem.predict_splits, (evaluation.result.candidate, [plan.splits[k] for k in part])

    while not out_of_time():
        batch = [(study, each, each.splits) for study in studies for each in study.ask(deadline is not None)]
        if not batch:
            break
        for outcome, seconds in workers(jobs(batch)):
            study, evaluation, part = sent.popleft()
            study.receive(evaluation, part, outcome, seconds)
            if deadline:
                progress((time.monotonic() - start) / max(deadline - start, 1e-9))
            elif not evaluation.splits:
                progress(sum(study.told for study in studies) / total)


def _failures(study: Study) -> str:
    errors = [trial.user_attrs["error"] for trial in study.trials if trial.state == TrialState.FAIL]
    errors += [result.error for result in study.results if result.error]
    if study.complete:
        return f"failed in {len(errors)} of {len(study.trials)} trials: {errors[0]}" if errors else ""
    return f"failed: {errors[0]}" if errors else "skipped: the budget ran out"
