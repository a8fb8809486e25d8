"""From a finished search to a predictor with its scores."""

from dataclasses import replace
from functools import partial

import numpy as np

from stoker.ensemble.candidates import BLENDS, Candidates
from stoker.ensemble.compaction import compacted
from stoker.ensemble.crossfit import cross_fit, recent_offset
from stoker.ensemble.identities import Identities
from stoker.ensemble.intervals import Calibration
from stoker.ensemble.scores import held_out_predictions, score_table
from stoker.ensemble.spectral_compaction import with_short_kernels
from stoker.ensemble.spectral_domain import fit_spectral_domain
from stoker.ensemble.table_domain import fit_table_domain
from stoker.ensemble.weights import choose
from stoker.evaluation.grouping import Grouping
from stoker.evaluation.metrics import Accuracy, accuracy
from stoker.runtime import Predictor, StokerError
from stoker.runtime.blends import Blend, Head, Member
from stoker.runtime.design import Design
from stoker.runtime.forms import Chain, Form
from stoker.runtime.parts import Array
from stoker.runtime.predictor import Evidence
from stoker.runtime.steps import Project
from stoker.schema.dataset import Dataset
from stoker.tuning.problem import Candidate, Problem
from stoker.tuning.search import Search
from stoker.tuning.study import TrialResult


class Ensemble:
    """Chooses trials and their weights, and refits them on all rows. If a refit fails, it chooses among the rest."""

    def __init__(self, data: Dataset, grouping: Grouping, search: Search) -> None:
        self.data, self.grouping, self.search, self.plan = data, grouping, search, search.plan
        self.identities = Identities(data.process, data.inputs, data.targets, data.x, data.y, data.constants)
        self.fitted: dict[TrialResult, tuple[Member, Array | None]] = {}
        while True:
            self.by_target = [self._candidates(t) for t in range(len(data.targets))]
            self.alone = {family: self._alone(family) for family in self._families()}
            """By family, the held-out predictions of a model that had no other: (slots, targets)."""
            self.contenders = list(self.by_target)
            """For each target, the candidates that the model chooses from. `weights` refers to these."""
            self._weigh()
            while losing := {t: family for t in range(len(data.targets)) if (family := self._better_alone(t))}:
                for t, family in losing.items():
                    self.contenders[t] = self._of_family(family)[t]
                self._weigh()
            if self._refit():
                break

    def predictor(self) -> Predictor:
        """The blends with their intervals and domain. Its record holds only the scores."""
        data, grouping, rows = self.data, self.grouping, np.arange(len(self.data.y))
        chosen, values = self._chosen(), self.held_out
        calibrations = [Calibration(each, values[:, t], bool(data.spectrum)) for t, each in enumerate(self.contenders)]
        heads = [self._head(t, chosen, calibration) for t, calibration in enumerate(calibrations)]
        held_out = held_out_predictions(self.plan, calibrations, heads, values)
        members = [self.fitted[trial][0] for trial in chosen]

        x, spectrum = data.x, data.spectrum
        if spectrum and self.by_target[0].band_limited:
            bands = np.unique(np.concatenate([self._bands(trial) for trial in chosen]))
            widen = Project((bands[:, None] == np.arange(x.shape[1])).astype(float))
            members = [replace(member, form=Chain([widen], member.form)) for member in members]
            x, spectrum = x[:, bands], spectrum.subset(bands)
        labels = data.sample.values if data.sample else [""] * len(rows)
        names = [label or f"row {row}" for label, row in zip(labels, data.rows, strict=True)]
        model = Predictor(
            process=data.process.name,
            inputs=data.inputs,
            spectrum=spectrum,
            design=self.search.problem.design(rows),
            members=members,
            heads=heads,
            totals=self.identities.fitted(rows),
            feedstocks=grouping.feedstocks,
            group_header=data.group.header if data.group else "",
            gap_patterns=self.plan.patterns,
            domain=fit_spectral_domain(x, spectrum.axis, grouping.samples) if spectrum else fit_table_domain(data),
            evidence=Evidence(
                x, data.y, data.rows, names, grouping.samples, grouping.groups, grouping.group_names, held_out
            ),
            record={"scores": score_table(data.targets, self.by_target, held_out)},
            constants=data.constants,
        )
        blended = [t for t, candidates in enumerate(self.by_target) if candidates.blended]
        if spectrum and len(blended) == len(heads):
            return with_short_kernels(model)
        without_rows = replace(model, evidence=replace(model.evidence, x=x[:0], held_out={}))  # The workers have them.
        jobs = ((_shortened_members, (chosen[0].candidate, without_rows, t)) for t in blended)
        for shortened, _ in self.search.workers(jobs):
            if isinstance(shortened, str):
                raise RuntimeError(shortened)
            members = [shortened.get(i, member) for i, member in enumerate(members)]
        return replace(model, members=members)

    def shown_trials(self, t: int) -> dict[str, TrialResult]:
        """By family, the trial that the leaderboard describes: its best or, under a limit on bands, the one in use."""
        candidates, shown = self.by_target[t], {}
        for family in dict.fromkeys(candidates.families.tolist()):
            in_use = candidates.band_limited and self.weight("known", t, family)
            best = int(np.argmax(self.weights["known"][t])) if in_use else candidates.best_of(family)
            shown[family] = candidates.trials[best]
        return shown

    def weight(self, blend: str, t: int, family: str) -> float:
        """The family's share of one of target `t`'s blends."""
        return float(self.weights[blend][t][self.contenders[t].families == family].sum())

    def score(self, values: Array, t: int, scheme: str) -> Accuracy:
        """The accuracy for target `t` of held-out `values`, which are (slots, targets)."""
        candidates, slots = self.by_target[t], self.plan.scored[scheme]
        slots = slots[candidates.scorable[slots]]
        return accuracy(candidates.truth[slots], values[slots, t])

    def _families(self) -> list[str]:
        return list(dict.fromkeys(family for each in self.by_target for family in each.families.tolist()))

    def _of_family(self, family: str) -> dict[int, Candidates]:
        studies = [study for study in self.search.studies if study.family.name == family]
        fitted = [t for t, candidates in enumerate(self.by_target) if family in candidates.families]
        return {t: Candidates(self.search.problem, self.plan, studies, t) for t in fitted}

    def _alone(self, family: str) -> Array:
        schemes = [name for name in self.plan.schemes if name in (self.plan.main_scheme, "groups")]
        return cross_fit(self.data, self.plan, self.identities, self._of_family(family), schemes)

    def _weigh(self) -> None:
        self.weights = {blend: choose(self.contenders, blend, None) for blend in BLENDS}
        contenders = dict(enumerate(self.contenders))
        self.held_out = cross_fit(self.data, self.plan, self.identities, contenders, self.plan.schemes)

    def _better_alone(self, t: int) -> str | None:
        """The best family in target `t`'s blend, if each of them alone beats the blend in a scheme that it serves."""
        candidates = self.contenders[t]
        members = [family for family in self.alone if any(self.weight(blend, t, family) for blend in BLENDS)]
        if not candidates.blended or len(members) < 2:
            return None
        schemes = list(dict.fromkeys(candidates.blend_scheme.values()))
        blended, *alone = (
            np.array([self.score(values, t, scheme)["rmse"] for scheme in schemes])
            for values in (self.held_out, *(self.alone[family] for family in members))
        )
        if not (blended > np.max(alone, axis=0) * (1 + 1e-9)).any():
            return None
        return members[int(np.argmin(np.prod(alone, axis=1)))]

    def _candidates(self, t: int) -> Candidates:
        name = self.data.targets[t].name
        if not any(study.complete for study in self.search.studies if t in study.targets):
            reasons = "; ".join(f"{family} {remark}" for family, remark in self.search.remarks(t).items())
            raise StokerError(f"No family could fit {name}: {reasons}. Name another with --family.")
        candidates = Candidates(self.search.problem, self.plan, self.search.studies, t)
        if self.plan.main_scheme not in candidates.schemes:
            raise StokerError(f"{name} has too few later rows to be validated forwards. Leave it out, or omit --time.")
        return candidates

    def _chosen(self) -> list[TrialResult]:
        pairs = (pair for blend in BLENDS for pair in zip(self.contenders, self.weights[blend], strict=True))
        return list(dict.fromkeys(each.trials[k] for each, weights in pairs for k in np.flatnonzero(weights)))

    def _refit(self) -> bool:
        shown = [trial for t in range(len(self.by_target)) for trial in self.shown_trials(t).values()]
        wanted = [trial for trial in dict.fromkeys(self._chosen() + shown) if trial not in self.fitted]
        outcomes = self.search.workers((Problem.fit_member, (trial.candidate,)) for trial in wanted)
        for trial, (outcome, _) in zip(wanted, outcomes, strict=True):
            if isinstance(outcome, str):
                trial.error = outcome
            else:
                self.fitted[trial] = outcome
        return all(trial in self.fitted for trial in wanted)

    def _bands(self, trial: TrialResult) -> Array:
        if (bands := self.fitted[trial][1]) is None:
            raise StokerError(f"The family {trial.candidate.family.name} is band_limited but sets no bands_.")
        return np.asarray(bands, dtype=int)

    def _head(self, t: int, chosen: list[TrialResult], calibration: Calibration) -> Head:
        candidates = self.contenders[t]
        known, unseen = (
            Blend(
                scheme=candidates.blend_scheme[blend],
                members=[chosen.index(candidates.trials[k]) for k in np.flatnonzero(weights)],
                weights=weights[weights != 0],
                width=calibration.width(blend),
                gap_widths=np.array([calibration.width(blend, k) for k in range(len(self.plan.patterns))]),
                offset=recent_offset(candidates, weights, None) if self.plan.main_scheme == "time" else 0.0,
            )
            for blend, weights in ((blend, self.weights[blend][t]) for blend in BLENDS)
        )
        limits = candidates.limits(slice(None))
        return Head(self.data.targets[t], known, unseen, limits, candidates.log, calibration.growth)


def _shortened_members(problem: Problem, _: Candidate, model: Predictor, t: int) -> dict[int, Member]:
    """A worker's job: by position, the members of target `t` that could be shortened."""
    model = replace(model, evidence=replace(model.evidence, x=problem.x))
    members = compacted(model, t, partial(_obeys, problem, model.design, t)).members
    return {i: member for i, member in enumerate(members) if member is not model.members[i]}


def _obeys(problem: Problem, design: Design | None, t: int, form: Form) -> bool:
    """Whether a form of target `t` keeps to its declared directions."""
    directions, x = problem.directions, problem.x[~np.isnan(problem.y[:, t])]
    if not design or not directions.signs[:, t].any():
        return True
    return directions.obedient(form, design, design.apply(x), [t]) is form
