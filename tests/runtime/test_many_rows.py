"""The quick paths for many rows, against the plain arithmetic that exports use."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from stoker.families.trees import as_form
from stoker.runtime import routing, rows
from stoker.runtime.foreign import holds_foreign
from stoker.runtime.operations import record, replay
from stoker.runtime.parts import parts_of


@pytest.mark.parametrize("name", ["tanh", "arcsinh"])
def test_the_quick_curves_equal_numpy(name):
    sizes = np.append(np.logspace(-20, 149, 2000), [0.0, np.nan])
    x = np.concatenate([sizes, -sizes, np.linspace(-20, 20, 999)])
    np.testing.assert_allclose(getattr(rows, name)(x), getattr(np, name)(x), rtol=1e-15, atol=1e-15)


def test_weighted_trees_are_the_weighted_sum_of_scikit_learns():
    x = np.random.default_rng(0).normal(size=(60, 3))
    trees = ExtraTreesRegressor(4, random_state=0).fit(x[:40], x[:40, 0] * x[:40, 1]).estimators_
    weights = np.array([0.0, 2.0, 0.0, 0.5])
    form = as_form([tree.tree_ for tree in trees], 1.0, 7.0).weighted(weights)
    assert len(form.left) == trees[1].tree_.node_count + trees[3].tree_.node_count
    np.testing.assert_allclose(form.predict(x)[:, 0], 7 + weights @ [tree.predict(x) for tree in trees])


def mixtures(model, count):
    """Known, partly known and unseen feedstocks, in no order."""
    random, x = np.random.default_rng(0), model.evidence.x
    first, second = x[random.integers(len(x), size=(2, count))]
    return first + random.choice([0, 0, 0.03, 0.1, 0.2, 0.5], (count, 1)) * (second - first)


@pytest.mark.parametrize("order", "CF")
def test_a_row_does_not_depend_on_its_batch(frozen, frozen_name, order, monkeypatch):
    model = frozen(frozen_name).model
    if not model.design or any(column.categories for column in model.inputs):
        asked = model.evidence.x[np.arange(400) % len(model.evidence.x)]
    else:
        asked = mixtures(model, 400)
    x, known = np.asarray(asked, order=order), np.arange(400) % 7 > 0
    monkeypatch.setattr(routing, "_MOST_ROWS", 150)
    monkeypatch.setattr(rows, "_CACHED_CELLS", 1)
    alone = [model.values(x[[i]], known[[i]])[0] for i in range(0, 400, 45)]
    np.testing.assert_allclose(model.values(x, known)[::45], alone, rtol=1e-8, atol=1e-9)


def test_every_table_member_equals_its_traced_operations(frozen):
    kinds = set()
    for model in (frozen(name).model for name in frozen.names):
        for member in model.members if model.design else ():
            own = {type(part).__name__ for part in parts_of(member.form)} & {"Monotone", "FeedstockKernel"}
            if own and not holds_foreign(member.form):
                kinds |= own
                x = model.design.apply(mixtures(model, 300))
                traced = replay(record(member.form, member.form.predict), x)
                np.testing.assert_allclose(member.form.predict(x), traced, rtol=1e-9, atol=1e-9)
    assert kinds == {"Monotone", "FeedstockKernel"}
