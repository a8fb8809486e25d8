import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import stoker
from stoker.runtime.formula import evaluate
from stoker_gasifier import lasso
from stoker_gasifier.estimators import FullLinear, LassoLinear, LassoQuadratic
from stoker_gasifier.families import LASSO_LINEAR, LASSO_QUADRATIC
from stoker_gasifier.simulator import example

FAMILIES = ["linear", "lasso_linear", "lasso_quadratic"]
ESTIMATORS = [FullLinear(), LassoLinear(), LassoQuadratic(), LassoQuadratic(centre=True), LassoQuadratic(refit=1.0)]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_it_is_a_scikit_learn_regressor(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_full_linear_model_is_least_squares(runs):
    x, y = runs(60)
    x = np.delete(x, 5, axis=1)  # oxygen, which is found by difference
    np.testing.assert_allclose(FullLinear().fit(x, y).predict(x), LinearRegression().fit(x, y).predict(x), rtol=1e-6)


def test_the_rounding_in_an_analysis_that_sums_to_100_is_not_fitted():
    rng = np.random.default_rng(0)
    x = (100 * rng.dirichlet([50, 6, 42, 3], 30)).round(2)
    y = 0.5 * x[:, 0] + rng.normal(size=30)
    short = x * 0.995  # another laboratory's analyses leave out the nitrogen
    assert np.abs(LinearRegression().fit(x, y).predict(short) - y).mean() > 5
    assert np.abs(FullLinear().fit(x, y).predict(short) - y).mean() < 1


def test_a_small_difference_of_two_inputs_is_fitted_when_it_drives_the_target():
    rng = np.random.default_rng(0)
    inlet, drop = rng.uniform(500, 900, 40), rng.uniform(0, 1, 40)
    form = FullLinear().fit(np.column_stack([inlet, inlet - drop]), 3 * drop + rng.normal(0, 0.1, 40)).form_
    assert form.coefficients[:, 0] == pytest.approx([3, -3], abs=0.2)


@pytest.mark.parametrize("centre", [False, True])
def test_a_planted_sparse_quadratic_is_recovered_from_fewer_rows_than_terms(centre):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-2, 2, (60, 11)), columns=list("abcdefghijk"))
    y = 7 + 2 * x.a - 1.5 * x.b * x.e + 0.8 * x.h**2 + rng.normal(0, 0.02, 60)
    form = LassoQuadratic(centre=centre).fit(x, y).form_
    found = dict(zip(zip(form.first, form.second, strict=True), form.coefficients[:, 0], strict=True))
    planted = [found.pop(term) for term in [(0, -1), (1, 4), (7, 7)]]
    assert [form.intercept[0], *planted] == pytest.approx([7, 2, -1.5, 0.8], abs=0.02)
    assert len(found) <= 4
    assert all(abs(value) < 0.02 for value in found.values())


@pytest.mark.parametrize("refit", ["cv", 1.0])
def test_thirty_collinear_rows_and_77_terms_give_a_sound_model_without_a_warning(runs, refit):
    (x, y), (new_x, new_y) = runs(30), runs(200, seed=1)
    assert np.ptp(x[:, 3:7].sum(axis=1)) < 1  # C + H + O + ash
    with warnings.catch_warnings(action="error"):
        fitted = LassoQuadratic(refit=refit).fit(x, y)
    assert fitted.terms_ < 25
    assert fitted.score(new_x, new_y) > 0.8
    assert fitted.describe()["note"] == ""


def test_training_on_thirty_rows_is_quiet(recwarn, capfd):
    result = stoker.train(
        "gasifier", example(30, 0), targets="h2", families="lasso_quadratic", register=False, workers=1
    )
    assert result.scores["r2"][0] > 0.6
    assert len(result.notes) <= 1
    assert not recwarn.list
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("rows", [12, 30, 300])
def test_the_printed_equation_is_the_model(runs, estimator, rows):
    x, y = runs(rows)
    x = (x + 273.15) * np.logspace(-3, 3, 11)  # far from zero, so that large terms cancel
    fitted = estimator.fit(x, y)
    formula = fitted.describe()["equation"].removeprefix("y = ")
    printed = evaluate(formula, {f"x{j}": x[:, j] for j in range(11)})
    np.testing.assert_allclose(printed, fitted.predict(x), rtol=0, atol=1e-5 * np.ptp(y))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_leaderboards_equation_gives_the_prediction_in_the_files_units(family, tmp_path):
    def in_other_units(rows, seed):
        table = example(rows, seed).drop(columns="feedstock")
        table["temperature [K]"] = table.pop("temperature [degC]") + 273.15
        table["bulk_density [g/cm3]"] = table.pop("bulk_density [kg/m3]") / 1000
        table["bed"] = np.where(np.arange(rows) % 3, "silica sand", "olivine")
        table["h2 [%]"] += 3 * (table["bed"] == "olivine")
        return table

    result = stoker.train(
        "gasifier", in_other_units(70, 0), targets=["h2", "co"], families=family, register=False, workers=1
    )
    result.model.save(tmp_path / "model.stoker")
    new = in_other_units(20, 1)
    predicted = stoker.load(tmp_path / "model.stoker").predict(new)
    values = {header.split()[0]: new[header].to_numpy() for header in new}
    values |= {"olivine": 1.0 * (new["bed"] == "olivine"), "silica": 1.0 * (new["bed"] == "silica sand")}

    assert "[bed=" in result.leaderboard["equation"][0]
    for row in result.leaderboard.itertuples():
        name, formula = re.sub(r"\[bed=(\w+)[^]]*]", r"\1", row.equation).split(" = ")
        assert name == row.target
        assert row.terms == len(re.findall(" [+-] ", formula))
        np.testing.assert_allclose(evaluate(formula, values), predicted[name], atol=1e-3)


def test_centred_products_do_not_depend_on_where_a_unit_has_its_zero(runs):
    x, y = runs(50)
    kelvin = x + np.eye(11)[0] * 273.15
    celsius_fit, kelvin_fit = (LassoQuadratic(centre=True).fit(each, y) for each in (x, kelvin))
    np.testing.assert_allclose(kelvin_fit.predict(kelvin), celsius_fit.predict(x), rtol=1e-6)


def test_categories_enter_no_product():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=50), rng.integers(0, 2, 50)])
    context = stoker.Context(np.arange(50), np.arange(50), ["a", "bed=sand"], ["operator", "category"])
    form = LassoQuadratic().fit(x, x[:, 0] * x[:, 1] + x[:, 0] ** 2, context).form_
    assert set(form.second) == {-1, 0}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_constant_data_gives_the_mean(estimator):
    x = np.random.default_rng(0).normal(size=(9, 3))
    assert estimator.fit(np.full((9, 3), 0.1), np.arange(9.0)).describe()["equation"] == "y = 4"
    assert estimator.fit(x, np.full(9, 0.1)).predict(x) == pytest.approx(0.1)


def test_a_search_that_ends_at_the_limit_on_terms_says_so(monkeypatch):
    monkeypatch.setattr(lasso, "MAX_TERMS", 10)
    x = np.random.default_rng(0).normal(size=(200, 30))
    dense = LassoLinear().fit(x, x @ np.linspace(1, 3, 30))
    assert dense.terms_ <= 10
    assert "stopped its search" in dense.describe()["note"]


def test_twenty_thousand_rows_are_fitted_whole(runs):
    fitted = LassoQuadratic().fit(*runs(20_000))
    assert fitted.score(*runs(500, seed=1)) > 0.95
    assert fitted.describe()["note"] == ""


def test_families_step_aside_from_too_many_terms():
    def shape(rows, columns):
        return stoker.Shape(rows, rows, rows, columns)

    assert LASSO_QUADRATIC.unsuited(shape(20_000, 45)) is None
    assert LASSO_LINEAR.unsuited(shape(200, 1050)) is None
    assert "33,152 terms" in LASSO_QUADRATIC.unsuited(shape(200, 256))
    assert "200,000 rows" in LASSO_QUADRATIC.unsuited(shape(200_000, 45))


@pytest.mark.parametrize("bad", [{"penalty": -1}, {"penalty": "auto"}, {"refit": 2}, {"folds": 1}])
def test_a_bad_setting_is_named(runs, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        LassoLinear(**bad).fit(*runs(20))
