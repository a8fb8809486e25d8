"""An interrupted search resumes, and nothing that it stored can give another model than a fresh search."""

import importlib
import os
import shutil
import sys
from types import SimpleNamespace

import optuna
import pandas as pd
import pytest
from filelock import FileLock

import stoker

pytestmark = pytest.mark.usefixtures("no_registry")
SPLITS = 10


@pytest.fixture
def job(studies, fit, family):
    """`job.run()` trains, and `job.interrupt()` stops after 12 trials. The estimator sees `job.gain` times y."""
    job = SimpleNamespace(frame=studies(), fits=0, stop_at=None, gain=1.0, told=[])

    def on_fit(estimator, x, y):
        job.fits += 1
        y *= job.gain
        job.seen.add(estimator.alpha)
        if len(job.seen) == job.stop_at:
            raise KeyboardInterrupt

    def run(**keywords):
        job.fits, job.told, job.seen = 0, [], set()
        options = {"families": family(on_fit), "trials": 16, "register": True, "tell": job.told.append}
        result = fit(job.frame, **options | keywords)
        job.resumed = sum(int(remark.split()[1]) for remark in job.told if remark.startswith("Resumed"))
        return result

    def interrupt(**keywords):
        job.stop_at = 13
        with pytest.raises(KeyboardInterrupt):
            run(**keywords)
        job.stop_at = None

    def assert_as_fresh(result, **keywords):
        fresh = run(register=False, **keywords)
        pd.testing.assert_frame_equal(result.trials.drop(columns="seconds"), fresh.trials.drop(columns="seconds"))
        pd.testing.assert_frame_equal(result.scores, fresh.scores, check_exact=True)
        assert result.model.predict(job.frame).equals(fresh.model.predict(job.frame))

    job.run, job.interrupt, job.assert_as_fresh = run, interrupt, assert_as_fresh
    return job


@pytest.mark.parametrize("sampler", [None, optuna.samplers.RandomSampler(3)])
def test_an_interrupted_search_resumes_to_the_same_model(job, sampler):
    job.interrupt(sampler=sampler)
    result = job.run(sampler=sampler)
    assert job.resumed == 12
    assert job.fits <= job.resumed + (16 - job.resumed) * SPLITS + 1
    assert [trial.state.is_finished() for trial in result.studies["y", "watched"].trials] == [True] * 16
    job.assert_as_fresh(result, sampler=sampler)


def test_a_family_with_its_own_cross_validation_resumes(monkeypatch):
    told = []
    options = {"targets": "ash", "families": "pls", "trials": 3, "workers": 1, "tell": told.append}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("stoker.training.register_model", lambda *_: 1 / 0)
        stoker.train("pellet_nir", stoker.example("pellet_nir", 30), **options)
    stoker.train("pellet_nir", stoker.example("pellet_nir", 30), **options)
    assert told[-1].startswith("Resumed: 3 ")


def test_a_finished_search_is_never_reused(job, home):
    job.run(trials=2)
    job.run(trials=2)
    assert (job.resumed, job.fits) == (0, 2 * SPLITS + 1)
    assert not list((home / "journals" / "unfinished").iterdir())


@pytest.mark.parametrize("change", [{"seed": 1}, {"space": {"watched": {"alpha": {"low": 1.0, "high": 2.0}}}}, {}])
def test_a_changed_job_reuses_no_trial(job, change):
    job.interrupt()
    job.frame.loc[0, "y"] += not change
    job.run(trials=2, **change)
    assert not job.resumed


def test_a_change_that_no_file_shows_is_found_by_fitting(job):
    job.interrupt()
    job.gain = -1.0
    result = job.run()
    assert not job.resumed
    job.assert_as_fresh(result)


def test_an_edited_helper_module_ends_the_reuse(job, tmp_path, monkeypatch):
    (helper := tmp_path / "kiln_helper.py").write_text("RATE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "kiln_helper", importlib.import_module("kiln_helper"))
    job.interrupt()
    helper.write_text("RATE = 20\n")
    job.run(trials=2)
    assert not job.resumed


def zeros(content):
    return content[: len(content) // 2] + bytes(20) + content[len(content) // 2 + 20 :]


@pytest.mark.parametrize(
    ("pattern", "damage", "keeps_some"),
    [
        ("studies.log", lambda content: content[:-30], True),
        ("studies.log", zeros, False),
        ("studies.log", lambda content: content.replace(b'"values": [0.', b'"values": [0.0'), False),
        ("studies.log", lambda content: content.replace(b'"op_code"', b'"op_cede"'), False),
        ("*.npz", zeros, False),
        ("code.json", zeros, False),
    ],
)
def test_damage_costs_only_time(job, home, pattern, damage, keeps_some):
    job.interrupt()
    for path in home.rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    result = job.run()
    assert (job.resumed >= 12) == keeps_some
    job.assert_as_fresh(result)


def test_a_search_that_was_abandoned_long_ago_is_removed(job, home):
    job.interrupt()
    (recent,) = (home / "journals" / "unfinished").iterdir()
    old, running = (shutil.copytree(recent, recent.with_name(f"{key}-1")) for key in ("old", "running"))
    with FileLock(running / "lock"):
        for folder in (old, running):
            os.utime(folder, (0, 0))
        job.run(trials=1, seed=1)
    assert set(recent.parent.iterdir()) == {recent, running}


def test_journals_of_the_first_release_are_left_alone(job, home):
    (old := home / "journals" / "0123456789abcdef").mkdir(parents=True)
    (old / "watched-0123456789abcdef.log").write_text('{"op_code":0,"study_name":"search"}\n')
    job.assert_as_fresh(job.run(trials=2), trials=2)
    assert len(list(old.iterdir())) == 1
