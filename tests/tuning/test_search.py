import json
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

import stoker

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def settings_of(result):
    return [json.dumps(params) for params in result.trials["params"]]


def test_a_seed_repeats_and_another_differs(studies, fit):
    frame = studies()
    first, again, other = (fit(frame, families="extra_trees", seed=seed).model.predict(frame) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again, check_exact=True)
    assert not first["y"].equals(other["y"])


def test_a_failing_family_is_reported_and_the_others_go_on(studies, fit, family):
    broken = family(lambda *_: 1 / 0, name="broken")
    result = fit(studies(), families=[broken, "ridge"])
    assert any("broken failed: ZeroDivisionError" in note for note in result.notes)
    assert {member.family for member in result.model.members} == {"ridge"}
    with pytest.raises(stoker.StokerError, match=r"No family could fit y: broken failed: ZeroDivisionError"):
        fit(studies(), families=broken)


def test_hopeless_trials_are_pruned_and_a_good_penalty_is_found(studies, fit, family):
    space = {"watched": {"alpha": np.logspace(-2, 4, 25).tolist()}}
    trials = fit(studies(groups=30, offset=0.0), families=family(), trials=25, space=space).trials
    assert trials.loc[trials["value"].idxmin(), "params"]["alpha"] < 5
    assert trials.loc[trials["state"] == "pruned", "params"].map(lambda params: params["alpha"]).max() > 100


def test_the_user_can_change_a_space(studies, fit):
    result = fit(studies(), space={"ridge": {"tolerance": {"low": 3.0, "high": 4.0}, "curved": False}}, trials=4)
    assert all(3 <= params["tolerance"] <= 4 and not params["curved"] for params in result.trials["params"])
    with pytest.raises(stoker.StokerError, match="no parameter 'tolerence'"):
        fit(studies(), space={"ridge": {"tolerence": 1}})


def test_stock_optuna_opens_a_versions_studies(studies, fit, home, no_registry):
    frame = studies().assign(z=lambda table: table["y"] ** 2)
    result = fit(frame, targets=["y", "z"], trials=14, name="kiln", register=True)
    storage = JournalStorage(JournalFileBackend(str(home / "journals" / "kiln-1.log")))
    assert optuna.get_all_study_names(storage) == ["kiln/y/ridge", "kiln/z/ridge"]

    study = optuna.load_study(study_name="kiln/y/ridge", storage=storage)
    own = result.trials.query("study == 'y'")
    assert [trial.params for trial in study.trials] == list(own["params"])
    assert {trial.state for trial in study.trials} <= {TrialState.COMPLETE, TrialState.PRUNED}
    assert study.best_value == own["value"].min() == result.studies["y", "ridge"].best_value
    assert study.trials[0].system_attrs["fixed_params"].items() >= {"tolerance": 2.0, "curved": False}.items()
    assert sum(optuna.importance.get_param_importances(study).values()) == pytest.approx(1)
    plots = optuna.visualization.matplotlib
    for plot in (plots.plot_optimization_history, plots.plot_intermediate_values, plots.plot_timeline):
        assert plot(study).has_data()
    study.optimize(lambda trial: trial.suggest_float("tolerance", 1.0, 5.0, log=True), n_trials=1)
    assert len(study.trials) == 15


def test_a_named_family_is_tuned_and_the_default_blend_is_not(studies, fit, family, as_shipped):
    started = replace(family(), starts=[{"alpha": 1.0}], tuned_trials=12)
    samplers = fit(studies(), families=started).trials["sampler"].fillna("fixed")
    assert list(samplers) == ["fixed", *["RandomSampler"] * 9, *["TPESampler"] * 2]
    assert len(fit(studies(), families=started, tune=False).trials) == 3
    blend = fit(studies(groups=4, runs=16), families=None)
    assert blend.trials["sampler"].isna().all()
    assert len(fit(studies(groups=4, runs=16, seed=1), families=None, repeat=blend.model).trials) == len(blend.trials)


def test_a_sampler_can_be_named_or_given(studies, fit, family):
    assert set(fit(studies(), families=family(), trials=12, sampler="random").trials["sampler"]) == {"RandomSampler"}
    given = fit(studies(), families=family(), trials=4, sampler=optuna.samplers.RandomSampler(7))
    plain = optuna.create_study(sampler=optuna.samplers.RandomSampler(7))
    assert list(given.trials["params"]) == [plain.ask(family().space).params for _ in range(4)]
    assert isinstance(given.studies["y", "watched"].sampler, optuna.samplers.RandomSampler)


@pytest.mark.parametrize("make", [optuna.samplers.GridSampler, lambda _: optuna.samplers.BruteForceSampler(0)])
def test_a_grid_ends_when_it_is_done(studies, fit, family, make):
    grid = {"alpha": [0.1, 1.0, 10.0]}
    wider = grid if make is not optuna.samplers.GridSampler else {}
    trials = fit(studies(), families=family(), space={"watched": wider}, trials=9, sampler=make(grid)).trials
    assert sorted(params["alpha"] for params in trials["params"]) == grid["alpha"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"pruner": optuna.pruners.HyperbandPruner(min_resource=2, max_resource=5, reduction_factor=2)},
        lambda: {"sampler": optuna.samplers.QMCSampler(seed=0), "pruner": optuna.pruners.SuccessiveHalvingPruner()},
        lambda: {"sampler": optuna.samplers.NSGAIISampler(population_size=2, seed=0)},
        lambda: {"sampler": optuna.samplers.GridSampler({"tolerance": [1.5, 3, 4], "curved": [True, False]}, 0)},
    ],
)
def test_optunas_other_samplers_and_pruners_follow_the_starts(studies, fit, make):
    first, again = (fit(studies(), trials=7, **make()) for _ in range(2))
    assert settings_of(first) == settings_of(again)
    assert len(set(settings_of(first))) == 7
    assert list(first.trials["sampler"].isna()) == [True] * 2 + [False] * 5


def test_a_given_pruner_saves_fits(studies, fit, family):
    def run(pruner):
        fits = []
        started = replace(family(lambda *_: fits.append(1)), starts=[{"alpha": 1.0}])
        return list(fit(studies(), families=started, trials=4, pruner=pruner).trials["state"]), len(fits)

    (all_states, all_fits), (states, fits) = (
        run(optuna.pruners.NopPruner()),
        run(optuna.pruners.ThresholdPruner(upper=0)),
    )
    assert (all_states, states) == (["complete"] * 4, ["complete", *["pruned"] * 3])
    assert all_fits - fits == 3 * 6


@pytest.mark.parametrize("sampler", [None, "tpe", optuna.samplers.TPESampler(n_startup_trials=1, seed=0)])
def test_rows_that_are_held_out_steer_nothing(studies, fit, family, sampler):
    frame, told = studies(), []
    options = {"families": family(), "trials": 12, "validate": "holdout", "sampler": sampler, "tell": told.append}
    first, other = fit(frame, **options), fit(frame.assign(y=frame["y"].to_numpy()[::-1]), **options)
    assert settings_of(first) == settings_of(other)
    assert any("No score may steer" in remark for remark in told) == (sampler is not None)


def test_a_conditional_space_tries_each_setting_once(studies, fit, family):
    space = {"solver": CategoricalDistribution(["svd", "lsqr"]), "max_iter": IntDistribution(1, 12)}
    conditional = replace(family(), space=space, conditions={"max_iter": {"solver": ["lsqr"]}})
    trials = fit(studies(), families=conditional, trials=50).trials
    expected = [{"solver": "svd"}, *({"solver": "lsqr", "max_iter": n} for n in range(1, 13))]
    assert sorted(trials["params"], key=lambda params: params.get("max_iter", 0)) == expected
    with pytest.raises(stoker.StokerError, match="Put solver before max_iter"):
        fit(studies(), families=replace(conditional, space=dict(reversed(space.items()))))


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_a_choice_that_optuna_cannot_store_reaches_the_estimator(studies, fit, family, no_registry):
    seen = set()
    space = {"alpha": FloatDistribution(0.1, 1), "max_iter": CategoricalDistribution([(1, 2), (3,), np.int64(4)])}

    def note(estimator, x, y):
        seen.add(estimator.max_iter)
        estimator.max_iter = None

    result = fit(studies(), families=replace(family(note), space=space), trials=12, register=True)
    assert seen == {(1, 2), (3,), 4}
    assert "failed" not in set(result.trials["state"])


def test_a_family_is_skipped_for_targets_that_are_not_its_own(studies, fit, family):
    only_z = replace(family(), targets=["z"])
    result = fit(studies().assign(z=lambda table: table["y"] ** 2), targets=["y", "z"], families=[only_z, "ridge"])
    assert set(result.studies) == {("z", "watched"), ("y", "ridge"), ("z", "ridge")}
    assert "watched skipped: it predicts only z" in result.notes
