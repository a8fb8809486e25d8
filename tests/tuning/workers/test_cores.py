import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import product

import psutil
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info, threadpool_limits

import stoker
from stoker.tuning.own_process import can_fork
from stoker.tuning.workers.cores import start_processes

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture(scope="module", autouse=True)
def no_workers_are_left():
    yield
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


@pytest.fixture(params=["joblib", "forked"])
def either_kind(request, monkeypatch):
    if request.param == "forked":
        if sys.platform != "linux":
            pytest.skip("only Linux forks")
        monkeypatch.setattr("stoker.tuning.own_process.can_fork", lambda: True)


def test_only_the_command_forks_and_only_with_one_thread(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for is_command, threads in product((False, True), (1, 2)):
        monkeypatch.setattr("stoker.tuning.own_process.is_command", is_command)
        names = ["MainThread", "QueueFeederThread", "a plugin's"][: threads + 1]
        monkeypatch.setattr("threading.enumerate", lambda names=names: [threading.Thread(name=each) for each in names])
        assert can_fork() == (is_command and threads == 1)


def test_one_worker_limits_blas_and_restores_it(search, spy):
    with threadpool_limits(2):
        before = [pool for pool in threadpool_info() if pool["num_threads"] == 2]  # Some are built with one thread.
        search(workers=1, families="spy", trials=1)
        assert before
        assert [pool for pool in before if pool not in threadpool_info()] == []
    assert set(spy.fits()) == {(os.getpid(), 1)}


def test_two_workers_give_the_same_model_on_one_thread_each(search, alone, spy, monkeypatch, either_kind):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert search(workers=2) == alone
    processes, threads = map(set, zip(*spy.fits(), strict=True))
    assert os.getpid() not in processes
    assert threads == {1}


def test_a_files_estimator_is_stored_by_another_process_and_loads_here(spy, runs, tmp_path, either_kind):
    model = stoker.train("table", runs, targets="y", families="formless", workers=2, register=False).model
    model.save(tmp_path / "model.stoker")
    assert stoker.load(tmp_path / "model.stoker").predict(runs).equals(model.predict(runs))


def test_by_default_the_search_begins_here_and_moves_to_the_cores(search, alone, spy, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr("stoker.tuning.workers._SECONDS_ALONE", 0.01)
    start_processes(2).join()  # New workers would be ready only after so short a search.
    assert search() == alone
    fits = spy.fits()
    assert fits[0][0] == os.getpid() != fits[-1][0]


def test_the_search_outlives_one_death_and_resumes_after_a_second(search, alone, spy, monkeypatch):
    monkeypatch.setattr("stoker.training.register_model", lambda model, name: 1)
    monkeypatch.setattr("stoker.declare.catalog.Catalog.registry", lambda _: type("Ready", (), {"prepare": id}))
    told = []
    spy.kill_at(10, 40)
    with pytest.raises(stoker.StokerError, match=r"died again.*same command resumes"):
        search(workers=2, register=True, tell=told.append)
    assert "The search resumes with new workers" in told[-1]
    assert search(workers=1, register=True, tell=told.append) == alone
    assert told[-1].startswith("Resumed")


def test_one_death_does_not_change_the_model(search, alone, spy, either_kind):
    spy.kill_at(20)
    assert search(workers=2) == alone
    assert not spy.kills_left


def test_a_family_that_cannot_be_sent_runs_here(search, either_kind):
    class Locked(Ridge):
        lock = threading.Lock()

        def to_form(self):
            return stoker.runtime.forms.Linear(self.coef_[:, None], self.intercept_[None])

    told, family = [], stoker.Family("locked", Locked)
    assert search(workers=2, families=family, tell=told.append) == search(workers=1, families=family)
    assert "goes on in one process" in told[-1]


def test_an_interruption_stops_the_workers_quietly(search, recwarn, either_kind):
    def interrupt(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(workers=2, progress=interrupt)
    assert not [warning for warning in recwarn if "joblib" in warning.filename]
    assert not [child for child in multiprocessing.active_children() if child.name.startswith("Fork")]


IN_PYTHON = """
import stoker
stoker.train("torrefaction", "runs.csv", targets="hhv", families="ridge", budget=300, workers=2, register=False,
             progress=lambda share: share and print("searching", flush=True))
"""
COMMAND = "train torrefaction runs.csv --target hhv --family ridge --budget 300 --workers 2"


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
@pytest.mark.parametrize(
    ("arguments", "sign", "name"),
    [(["-c", IN_PYTHON], b"searching", "SIGKILL"), (["-m", "stoker", *COMMAND.split()], b"30 rows", "SIGTERM")],
    ids=["python", "command"],
)
def test_no_process_outlives_a_killed_training(tmp_path, arguments, sign, name):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    stoker.example("torrefaction", 30).to_csv(tmp_path / "runs.csv", index=False)
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, *arguments], **options) as parent:
        assert any(sign in line for line in parent.stdout)
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(getattr(signal, name))
        deadline = time.monotonic() + 30
        while (left := list(filter(is_alive, children))) and time.monotonic() < deadline:
            time.sleep(0.05)
    for process in left:
        process.kill()
    assert len(children) > 2
    assert not left


def test_workers_that_are_kept_do_not_run_code_that_has_been_edited(runs, tmp_path, monkeypatch):
    source = """
from tests.support.studies import PlainRidge
class Edited(PlainRidge):
    def fit(self, x, y):
        return super().fit(x, {} * y)
"""
    monkeypatch.syspath_prepend(tmp_path)
    family, r2 = stoker.Family("edited", "edited_family:Edited"), []
    for gain in ("1", "-1"):
        (tmp_path / "edited_family.py").write_text(source.format(gain))
        importlib.reload(importlib.import_module("edited_family"))
        r2.append(stoker.train("table", runs, targets="y", families=family, workers=2, register=False).scores["r2"][0])
    del sys.modules["edited_family"]
    assert r2[0] > 0.8 > 0 > r2[1]
