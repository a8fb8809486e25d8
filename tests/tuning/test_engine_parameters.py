"""The choices that Stoker adds to a family's space, on simulated tables."""

import numpy as np
import pandas as pd
import pytest

import stoker
from stoker.runtime import Predictor, StokerError
from stoker.tuning.across_targets import related_target
from stoker_torrefaction.simulator import example

INPUTS = ["a", "b", "c"]


def scarce(rows=120, measured=20, seed=0):
    """`y` is measured on a few rows. `cheap` follows the same curve, and `other` does not."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 3)), columns=INPUTS)
    curve = frame["a"] * frame["b"] + frame["c"] ** 2
    frame["other"], frame["cheap"] = random.normal(size=rows), curve + random.normal(0, 0.1, rows)
    return frame.assign(y=(5 - 2 * curve + frame["a"] + random.normal(0, 0.1, rows))[:measured])


def gappy(rows=90, seed=0):
    """`b` matters most and follows `a`, but three rows in ten lack it."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 3)).round(2), columns=INPUTS)
    frame["b"] = (frame["a"] + random.normal(0, 0.1, rows)).round(1)
    frame["y"] = 3 * frame["b"] + frame["c"]
    return frame.assign(b=frame["b"].mask(random.random(rows) < 0.3))


def across(fit, frame, family="ridge", **keywords):
    space = {family: {"across_targets": True} | ({"curved": True} if family == "ridge" else {})}
    return fit(frame, targets=["y", "other", "cheap"], families=family, space=space, trials=1, **keywords)


def error(model, frame):
    return np.sqrt(np.mean((model.predict(frame[INPUTS])["y"] - frame["y"]) ** 2))


def test_a_scarce_target_learns_from_a_related_one(fit):
    frame, new = scarce(measured=14), scarce(200, 200, seed=1)
    result, alone = across(fit, frame), fit(frame[[*INPUTS, "y"]])
    assert error(result.model, new) < 0.5 * error(alone.model, new)
    assert result.leaderboard.set_index("target")["note"]["y"] == "learned from cheap too"


def test_no_target_of_a_held_out_row_is_seen(fit):
    """Here `cheap` is noise and equals `y`, so its value in a held-out row would give that row away."""
    frame = scarce(80, 40).assign(cheap=np.random.default_rng(1).normal(size=80))
    scores = across(fit, frame.assign(y=frame["cheap"][:40]), "extra_trees").scores
    assert scores.set_index("target")["r2"]["y"] < 0.1


def test_targets_on_different_rows_pair_with_the_most_measured():
    y = np.full((40, 3), np.nan)
    y[:8, 0], y[8:16, 1], y[16:, 2] = np.arange(8), np.arange(8), np.arange(24)
    assert related_target(y, 0) == 2
    assert related_target(y[:8], 0) is None


def test_a_gap_is_predicted_from_the_other_inputs(fit):
    frame, new = gappy(), gappy(200, seed=1)
    imputed, filled = (fit(frame, space={"ridge": {"imputing": way}}).model for way in ("regression", "median"))
    assert error(imputed, new) < 0.7 * error(filled, new)

    # A measured value that equals the median is not a gap.
    row = pd.DataFrame({"a": [1.8], "b": frame["b"].median(), "c": 0.0})
    assert abs(imputed.predict(row)["y"][0] - 3 * row["b"][0]) < 0.5 * abs(3 * 1.8 - 3 * row["b"][0])


@pytest.mark.parametrize("format", ["onnx", "xlsx", "text"])
def test_both_are_saved_as_data_and_exported(fit, tmp_path, format):
    frame = gappy(40).assign(cheap=lambda runs: runs["y"] / 2 + runs["c"], y=lambda runs: runs["y"][:25])
    space = {"ridge": {"imputing": "regression", "across_targets": True}}
    model = fit(frame, targets=["y", "cheap"], space=space, trials=1).model
    model.save(tmp_path / "model.stoker")
    pd.testing.assert_frame_equal(Predictor.load(tmp_path / "model.stoker").predict(frame), model.predict(frame))
    assert stoker.export(model, format=format).difference < 1e-6


def test_both_keep_a_declared_direction():
    runs = example(40, 0)
    carbon = next(header for header in runs if header.startswith("carbon"))
    runs.loc[runs[carbon] == runs[carbon][0], carbon] = np.nan
    space = {"ridge": {"imputing": "regression", "across_targets": True, "curved": True}}
    options = {"targets": ["mass_yield", "hhv"], "families": "ridge", "trials": 1, "workers": 1, "register": False}
    model = stoker.train("torrefaction", runs, space=space, **options).model
    temperature = next(column.header for column in model.inputs if column.name == "temperature")
    sweep = runs.loc[[0] * 30].assign(**{temperature: np.linspace(160, 390, 30)})
    assert (np.diff(model.predict(sweep)["mass_yield"]) <= 1e-9).all()


def test_a_space_holds_them_only_where_they_apply(fit):
    def searched(frame, targets):
        studies = fit(frame, targets=targets, families="extra_trees", trials=2).studies
        return studies["y", "extra_trees"].trials[1].params

    assert searched(gappy(20), "y")["imputing"] == "regression"
    assert searched(scarce(24, 12), ["y", "cheap"]).keys() & {"imputing", "across_targets"} == {"across_targets"}
    with pytest.raises(StokerError, match="needs a table with several targets"):
        fit(gappy(20), space={"ridge": {"across_targets": True}})
    with pytest.raises(StokerError, match="imputing must be median or regression"):
        fit(gappy(20), space={"ridge": {"imputing": "mean"}})
