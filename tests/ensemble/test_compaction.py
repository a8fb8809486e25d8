from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stoker
from stoker.ensemble import assembly
from stoker.ensemble.compaction import SHARE_OF_HALF_WIDTH, compacted
from stoker.ensemble.selection import Probes, few_terms
from stoker.runtime.forms import Kernel, Linear
from stoker.runtime.parts import parts_of
from stoker.runtime.trees import Trees

FAMILIES = ["gaussian_process", "extra_trees", "boosted_trees"]


def terms(model, kind):
    parts = [part for member in model.members for part in parts_of(member.form) if isinstance(part, kind)]
    return sum(len(part.roots if kind is Trees else part.support) for part in parts)


@pytest.fixture(scope="module")
def training():
    """The trained model, the same before it was shortened, and each target's check of its directions."""
    calls, runs = [], stoker.example("torrefaction", 90)
    options = {"targets": ["mass_yield", "o_c"], "families": FAMILIES, "workers": 1, "register": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assembly, "compacted", lambda *each: calls.append(each) or compacted(*each))
        model = stoker.train("torrefaction", runs, **options).model
    return model, calls[0][0], {model.targets[t].name: obeys for _, t, obeys in calls}


@pytest.mark.parametrize("unseen", [False, True])
def test_a_shortened_blend_stays_within_its_share_of_the_interval(training, unseen):
    (short, whole, _), rows = training, stoker.example("torrefaction", 400, seed=5)
    assert 0 < terms(short, Kernel) < terms(whole, Kernel) / 2
    assert 0 < terms(short, Trees) < terms(whole, Trees)
    if unseen:
        analyses = [whole.inputs[j].header for j in whole.feedstocks.columns]
        rows[analyses] = (rows[analyses] + np.roll(rows[analyses], 3, axis=0)) / 2
    before, after = whole.predict(rows), short.predict(rows)
    assert (before["note"].str.contains("unseen").mean() > 0.5) == unseen
    for name in ("mass_yield", "o_c"):
        shares = (after[name] - before[name]) / (before[name] - before[f"{name}_low"])
        assert 0 < np.sqrt((shares**2).mean()) < SHARE_OF_HALF_WIDTH


def test_a_shortened_blend_keeps_its_directions(training):
    short, rows = training[0], stoker.example("torrefaction", 6, seed=5)
    rows["carbon [%]"] += [0, 0, 0, 2, 2, 2]
    rows = pd.concat([rows.assign(**{"temperature [degC]": heat}) for heat in np.linspace(190, 320, 60)])
    assert np.diff(short.predict(rows)["mass_yield"].to_numpy().reshape(60, 6), axis=0).max() < 1e-9


def test_a_member_that_would_disobey_stays_whole(training):
    _, whole, obeys = training
    rising = Linear(1.0 * (np.array(whole.design.names) == "temperature")[:, None], np.zeros(1))
    assert not obeys["mass_yield"](rising)
    assert obeys["mass_yield"](replace(rising, coefficients=-rising.coefficients))
    refused, allowed = (compacted(whole, 0, lambda _, a=answer: a) for answer in (False, True))
    # Only boosted trees are asked: a corrected forest keeps its directions at any length.
    kept, before, shortened = (
        terms(replace(model, members=[m for m in model.members if m.family == "boosted_trees"]), Trees)
        for model in (refused, whole, allowed)
    )
    assert kept == before > shortened


def test_nothing_is_shortened_without_an_interval_to_go_by(training):
    whole = training[1]
    heads = [replace(head, unseen=replace(head.unseen, width=np.inf)) for head in whole.heads]
    assert compacted(replace(whole, heads=heads), 0, lambda _: True).members == whole.members


def test_selection_finds_a_sparse_sum_and_gives_up_on_a_dense_one():
    columns = np.random.default_rng(0).normal(size=(400, 30))
    probes, sparse = Probes.of([(columns, np.full(400, 0.01))]), np.zeros(30)
    sparse[[3, 11, 20]] = 2.0, -1.0, 0.5
    np.testing.assert_allclose(few_terms(columns, columns @ sparse, probes, 1, 10), sparse, atol=1e-8)
    assert few_terms(columns, columns @ sparse, probes, 1, 10, positive=True) is None
    assert few_terms(columns, columns.sum(axis=1), probes, 1, 20) is None
