"""Kills, full disks, simultaneous trainings and moves. Children are forked, so they start with everything imported."""

import gc
import hashlib
import multiprocessing
import os
import random
import re
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from functools import cache
from itertools import count

import numpy as np
import psutil
import pytest
import requests

import stoker
import stoker_registry as registry
from stoker import StokerError
from stoker_registry.registry import MlflowRegistry
from stoker_registry.store import layout
from stoker_registry.store.connection import open_store
from stoker_registry.store.settings import import_mlflow

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="these tests fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning"),
]
WRITERS = ("stoker_registry/store", "journal", "archive.py", "stoker/write", "mlflow/store")


@pytest.fixture
def train(runs, fit):
    return lambda seed=0: fit(runs(30), targets="gas", register=True, name="kiln", seed=seed)


def fork(job):
    # Without the collector, a child does not copy the memory that it shares with its parent.
    child = multiprocessing.get_context("fork").Process(target=lambda: (gc.disable(), job()))
    child.start()
    return child


def exit_code(job):
    child = fork(job)
    child.join()
    return child.exitcode


def watched(job, on_step):
    """Run a job, calling `on_step` at each call that the registry, the journals or a file's writer make."""

    @cache
    def is_writer(file):
        return any(part in file for part in WRITERS)

    def profile(frame, event, _):
        if event in ("call", "c_call") and is_writer(frame.f_code.co_filename):
            on_step()

    sys.setprofile(profile)
    try:
        job()
    finally:
        sys.setprofile(None)


def steps_of(job):
    steps = count()
    watched(job, steps.__next__)
    return next(steps)


def killed(job, step):
    """Whether the job was killed, at that step, rather than finishing sooner."""
    steps = count()
    code = exit_code(lambda: watched(job, lambda: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)))
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def assert_sound(home, at_least, quick=False):
    """Every version is whole and numbered in order, each alias has one, and the history ends where the alias is."""
    listed = registry.models("kiln")
    assert list(listed["version"]) == list(range(1, len(listed) + 1))
    assert len(listed) >= at_least
    for number in listed["version"][-2:] if quick else listed["version"]:
        assert np.isfinite((each := stoker.load(f"kiln/{number}")).values(each.evidence.x)).all()
    history = registry.history("kiln")
    assert stoker.load("kiln@production").reference == f"kiln/{history['version'].iloc[-1]}"
    assert "outside" not in set(history["action"])
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        finished = {run for (run,) in database.execute("SELECT run_uuid FROM runs WHERE status = 'FINISHED'")}
    assert set(listed["run_id"]) <= finished
    return len(listed)


def test_thirty_kills_lose_nothing(train, home):
    def promote():
        registry.promote("kiln")

    chance = random.Random(0)
    registry.promote(train())
    train_steps, promote_steps = steps_of(lambda: train(1)), steps_of(promote)
    versions, kills = 2, 0
    for seed in range(2, 17):
        kills += killed(lambda seed=seed: train(seed), chance.randrange(train_steps))
        versions = assert_sound(home, versions, quick=True)
        assert train(seed).reference == f"kiln/{versions + 1}"

        kills += killed(promote, chance.randrange(promote_steps))
        versions = assert_sound(home, versions + 1, quick=True)
        promote()
        assert stoker.load("kiln@production").reference == f"kiln/{versions}"
    assert kills == 30
    assert_sound(home, versions)


def test_a_kill_while_a_workspace_is_born_leaves_it_usable(model, tmp_path, monkeypatch):
    def create():
        with open_store(write=True):
            pass

    create()
    monkeypatch.setenv("STOKER_HOME", str(tmp_path / "counted"))
    steps = steps_of(create)
    for step in range(0, steps, steps // 6):
        monkeypatch.setenv("STOKER_HOME", str(tmp_path / str(step)))
        killed(create, step)
        assert registry.models().empty
        assert registry.register(model(), "kiln") == "kiln/1"


def test_a_kill_while_layout_1_is_migrated_loses_nothing(frozen_workspace):
    frozen_workspace()
    registry.models()
    frozen_workspace()
    steps = steps_of(registry.models)
    for step in range(steps // 16, steps - steps // 32, steps // 8):
        folder, expected = frozen_workspace()
        assert killed(registry.models, step)
        assert registry.models("gasifier")[list(expected["models"][0])].to_dict("records") == expected["models"]
        assert len(registry.history("gasifier")) == len(expected["history"])
        shutil.rmtree(folder / "artifacts" / "runs")
        assert [MlflowRegistry().verify("gasifier", number).process for number in (1, 2)] == ["gasifier"] * 2


def on_a_full_disk(job, room, words="Cannot|Could not"):
    """Whether the job failed, when no file could reach beyond `room` bytes."""
    import resource

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(StokerError, match=words):
            job()

    return exit_code(limited) == 0


@pytest.mark.parametrize("room", [0, 2_000, 20_000, 200_000])
def test_a_full_disk_loses_nothing(train, home, room):
    assert on_a_full_disk(train, room)
    registry.promote(train())
    train()
    files = set(home.glob("artifacts/*/*"))
    assert on_a_full_disk(lambda: train(1), room)
    assert on_a_full_disk(lambda: registry.promote("kiln/2"), room)
    assert assert_sound(home, 2) == 2
    assert set(home.glob("artifacts/*/*")) == files
    assert registry.promote(train(1)).version == 3


def test_a_full_disk_does_not_keep_a_model_from_loading(frozen_workspace):
    import resource

    def load():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        assert stoker.load("gasifier@staging").reference == "gasifier/2"

    frozen_workspace()
    assert exit_code(load) == 0


def test_four_trainings_at_once_on_an_empty_workspace(train, home, model):
    model()
    start = multiprocessing.get_context("fork").Barrier(4)
    children = [fork(lambda seed=seed: (start.wait(), train(seed))) for seed in range(4)]
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 4
    registry.promote("kiln")
    assert assert_sound(home, 4) == 4
    assert {stoker.load(f"kiln/{n}").record["provenance"]["seed"] for n in range(1, 5)} == {0, 1, 2, 3}


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def test_a_copy_neither_reads_nor_writes_the_original(
    model, runs, home, tmp_path, monkeypatch, mlflow, stock, tidy_away
):
    registry.promote(registry.register(model(), "kiln"))
    copy = shutil.copytree(home, tmp_path / "Kopie 100% #2 ä")
    for file in home.glob("artifacts/versions/*/*"):
        file.write_text("spoilt")
    before = contents(home)
    monkeypatch.setenv("STOKER_HOME", str(copy))

    assert registry.promote(registry.register(model(90), "kiln")).previous == 1
    MlflowRegistry().attach("kiln", 1, copy / "layout.json")
    client = stock(copy)
    client.log_text(client.get_model_version("kiln", "1").run_id, "a remark", "remark.txt")
    loaded = mlflow.pyfunc.load_model("models:/kiln/1")
    np.testing.assert_array_equal(loaded.predict(runs(5))["gas"], model().predict(runs(5))["gas"])
    assert len(list(copy.glob("artifacts/*/*/artifacts/remark.txt"))) == 1
    tidy_away(layout.sqlite_address(copy))
    assert contents(home) == before


def test_no_connection_outlives_a_job(model, home):
    registry.promote(registry.register(model(), "kiln"))
    assert [file.path for file in psutil.Process().open_files() if file.path.startswith(str(home))] == []


def test_a_moved_workspace_is_read_even_if_it_cannot_be_written(model, home, monkeypatch):
    registry.promote(registry.register(model(), "kiln"))
    monkeypatch.setenv("STOKER_HOME", str(moved := home.rename(home.with_name("moved"))))
    before = contents(moved)
    monkeypatch.setattr(layout, "is_writable", lambda _: False)  # Permissions would not bind a test that runs as root.
    assert stoker.load("kiln@production").reference == "kiln/1"
    with pytest.raises(StokerError, match="read-only"):
        MlflowRegistry().attach("kiln", 1, moved / "layout.json")
    assert not home.exists()
    assert contents(moved) == before


def test_the_pages_show_a_moved_workspace(model, home, monkeypatch, serving, free_port, browser):
    registry.promote(registry.register(model(), "kiln"))
    monkeypatch.setenv("STOKER_HOME", str(moved := home.rename(home.with_name("moved here"))))
    port = free_port()
    base = f"http://127.0.0.1:{port}"
    with serving([sys.executable, "-m", "stoker", "ui", "--port", port], f"{base}/health") as process:
        version = requests.get(f"{base}/api/2.0/mlflow/registered-models/alias?name=kiln&alias=production").json()
        scores = requests.get(f"{base}/get-artifact?path=scores.csv&run_uuid={version['model_version']['run_id']}")
        assert scores.content == next(moved.glob("artifacts/*/*/artifacts/scores.csv")).read_bytes()
        assert (
            "loader_module" in requests.get(f"{base}/model-versions/get-artifact?name=kiln&version=1&path=MLmodel").text
        )
        with browser.new_page() as page:
            page.goto(re.search(r"Open (\S+)", process.log.read_text())[1])
            page.get_by_role("link", name="kiln/1").first.click(timeout=120_000)
            page.get_by_text("gas/rows/rmse").first.wait_for(timeout=120_000)
            assert not page.get_by_text("Evaluation runs").count()
        assert requests.get(f"{base}/api/2.0/mlflow/experiments/get", headers={"Host": "other.test"}).status_code == 403
        with pytest.raises(StokerError, match=f"Cannot listen on port {port}"):
            registry.ui(port)
        process.terminate()
        assert process.wait(60) == 0
        with pytest.raises(requests.ConnectionError):
            requests.get(f"{base}/health")
    assert not home.exists()


def test_an_older_mlflow_s_workspace_is_upgraded_and_a_later_one_s_refused(model, home, monkeypatch):
    from alembic import command

    registry.promote(registry.register(model(), "kiln"))
    config = import_mlflow(sql=True).store.db.utils._get_alembic_config(f"sqlite:///{home}/mlflow.db")
    command.downgrade(config, "-1")
    monkeypatch.setenv("STOKER_HOME", str(old := home.rename(home.with_name("old"))))
    assert registry.promote(registry.register(model(), "kiln")).previous == 1
    assert len(list(old.glob("mlflow.db.before-*"))) == 1

    with closing(sqlite3.connect(old / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'to come'")
    with pytest.raises(StokerError, match="written by a later MLflow"):
        registry.models()
