import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict

import stoker
from stoker.declare.catalog import installed
from stoker.evaluation.grouping import find_grouping
from stoker.evaluation.splits import make_plan
from stoker.schema.choices import Choices
from stoker.schema.survey import build_dataset

INPUTS = ["lignin", "starch", "fat", "heat", "flow"]


def coverage(model, frame):
    predicted = model.predict(frame.drop(columns=["y", "study"], errors="ignore"))
    return frame["y"].between(predicted["y_low"], predicted["y_high"]).mean()


def test_scores_equal_scikit_learns_on_the_same_folds(studies, fit, family):
    frame = studies()
    result = fit(frame, families=family(), space={"watched": {"alpha": 1.0}}, group="study", validate="loo")
    for scheme, score in result.scores.set_index("scheme").iterrows():
        folds = LeaveOneOut() if scheme == "loo" else PredefinedSplit(result.model.evidence.held_out[scheme]["fold"])
        expected = cross_val_predict(Ridge(1.0), frame[INPUTS], frame["y"], cv=folds)
        assert score["rmse"] == pytest.approx(root_mean_squared_error(frame["y"], expected))
        assert score["r2"] == pytest.approx(r2_score(frame["y"], expected))
    assert list(result.scores["scheme"]) == ["rows", "groups", "loo"]


@given(st.integers(0, 1000), st.integers(3, 12), st.integers(3, 9))
def test_no_split_parts_a_sample_and_no_grouped_split_a_group(seed, groups, runs):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=groups * runs), "study": np.repeat(np.arange(groups), runs)})
    frame = pd.concat([frame, frame.sample(5, random_state=seed)]).assign(y=lambda f: random.normal(size=len(f)))
    data = build_dataset(installed().process("table"), frame, Choices(targets=["y"], group="study"))
    plan = make_plan(data, find_grouping(data), ["holdout"], seed)
    for split in plan.splits:
        assert not set(frame["a"].iloc[split.train]) & set(frame["a"].iloc[split.test])
    for fold in plan.schemes["groups"]:
        assert not set(frame["study"].iloc[fold.split.train]) & set(frame["study"].iloc[fold.split.test])
    assert sorted(plan.row[plan.scored["rows"]]) == list(range(len(frame)))


@pytest.mark.parametrize("scheme", ["rows", "groups", "holdout"])
def test_a_scored_rows_value_never_reaches_its_own_prediction(studies, fit, family, scheme):
    frame = studies(groups=6, runs=6)
    keywords = {"families": ["ridge", family()], "group": "study", "validate": "holdout"}
    before = fit(frame, **keywords).model.evidence.held_out[scheme]
    first = before["fold"] == 0
    frame.loc[before["row"][first], "y"] += np.linspace(5, 50, first.sum())
    after = fit(frame, **keywords).model.evidence.held_out[scheme]
    np.testing.assert_allclose(after["value"][first], before["value"][first], rtol=1e-9)
    assert first.all() or not np.allclose(after["value"][~first], before["value"][~first])


def test_thirty_rows_of_noise_show_no_skill(fit):
    scores = []
    for seed in range(6):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(30, 6)), columns=[*INPUTS, "y"])
        result = fit(frame, families=stoker.GENERAL_FAMILIES)
        scores.append(result.scores["r2"][0])
        assert scores[-1] > 0.05 or any("no better than by its mean" in note for note in result.notes)
    assert np.mean(scores) <= 0


@pytest.mark.parametrize("group", ["study", None])
def test_intervals_and_reported_errors_hold_on_new_rows(studies, fit, group):
    known, unseen, reported = [], [], []
    for seed in range(4):
        frame = studies(groups=25, runs=12, seed=seed)
        old = frame.index % 12 < 6
        data = frame[old] if group else frame[old].drop(columns="study")
        result = fit(data, families=["gaussian_process", "ridge"], group=group)
        known.append(coverage(result.model, frame[~old]))
        new = studies(groups=200, runs=2, seed=100 + seed)
        unseen.append(coverage(result.model, new))
        error = root_mean_squared_error(new["y"], result.model.predict(new)["y"])
        reported.append(result.scores.set_index("scheme")["rmse"]["groups"] / error)
        assert any("unseen feedstock" in note for note in result.notes)
    assert 0.86 <= np.mean(known) <= 0.97
    assert 0.84 <= np.mean(unseen) <= 0.96
    assert 0.85 <= np.mean(reported) <= 1.25


@pytest.mark.parametrize("absent", [["heat"], ["lignin"], ["heat", "flow"]])
def test_a_row_without_an_input_gets_an_interval_validated_without_it(studies, fit, absent):
    model = fit(studies(groups=40, runs=5, offset=0.1), group="study").model
    new = studies(groups=300, runs=1, seed=1, offset=0.1)
    assert coverage(model, new.drop(columns=absent)) >= 0.85
    assert all(f"without {', '.join(absent)}" in note for note in model.predict(new.drop(columns=absent))["note"])


def drifting_log(seed, rows=400):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=["heat", "flow"])
    drift = np.linspace(0, 3, rows) * (seed % 2) + np.cumsum(random.normal(0, 0.08, rows))
    frame["y"] = 2 * frame["heat"] - frame["flow"] + drift + random.normal(0, 0.3, rows)
    return frame.assign(day=pd.date_range("2025-01-01", periods=rows))


def test_a_drifting_log_is_validated_forwards(fit):
    covered = []
    for seed in range(12):
        log = drifting_log(seed)
        result = fit(log[:320], time="day")
        assert result.scores["scheme"][0] == "time"
        covered.append(coverage(result.model, log[320:]))
    assert 0.86 <= np.mean(covered) <= 0.98


def test_forward_folds_train_only_on_the_past():
    log = drifting_log(0).sample(frac=1, random_state=0)
    data = build_dataset(installed().process("table"), log, Choices(targets=["y"], time="day"))
    for fold in make_plan(data, find_grouping(data), [], 0).schemes["time"]:
        assert log["day"].iloc[fold.split.train].max() < log["day"].iloc[fold.split.test].min()


def test_forward_folds_keep_a_named_samples_replicates_together():
    log = drifting_log(0).assign(lot=np.arange(400) // 7)
    data = build_dataset(installed().process("table"), log, Choices(targets=["y"], time="day", sample="lot"))
    for fold in make_plan(data, find_grouping(data), [], 0).schemes["time"]:
        assert not set(log["lot"].iloc[fold.split.train]) & set(log["lot"].iloc[fold.split.test])


def test_a_mistyped_value_is_named(studies, fit):
    frame = studies(offset=0.0)
    assert not any("a mistake" in note for note in fit(frame).notes)
    frame.loc[11, "y"] += 80
    assert any("row 12" in note and "a mistake" in note for note in fit(frame).notes)


def large_plan(groups, labelled=700):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=700), "b": random.normal(size=700), "study": groups})
    frame = pd.concat([frame, frame[:60].assign(study=groups[::-1][:60])], ignore_index=True)
    frame[["y", "z"]] = random.normal(size=(760, 2))
    frame.loc[labelled:, "z"] = np.nan
    data = build_dataset(installed().process("table"), frame, Choices(targets=["y", "z"], group="study"))
    return frame, make_plan(data, find_grouping(data), [], 0)


def test_a_large_table_scores_rows_and_groups_from_the_same_five_fits():
    frame, plan = large_plan(np.arange(700) // 50)
    assert len(plan.splits) == 5
    for split in plan.splits:
        assert not set(frame["a"].iloc[split.train]) & set(frame["a"].iloc[split.test])
    for scheme, folds in plan.schemes.items():
        assert sorted(plan.row[plan.scored[scheme]]) == list(range(len(frame)))
        for fold, split in zip(folds, plan.splits, strict=True):
            assert fold.split.train is split.train and set(fold.split.slots) < set(split.slots)
            np.testing.assert_array_equal(plan.row[fold.split.slots], fold.split.test)
    assert plan.known[plan.scored["rows"]].mean() > 0.95 and not plan.known[plan.scored["groups"]].any()


def test_a_dominant_group_or_a_scarce_target_keeps_the_schemes_apart():
    assert len(large_plan(np.maximum(np.arange(700) // 50, 7))[1].splits) == 10
    assert len(large_plan(np.arange(700) // 50, labelled=100)[1].splits) == 10
