"""The real `dask scheduler` and `dask worker` programs, on loopback."""

import json
import logging
import os
import pickle
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from importlib.util import find_spec

import cloudpickle
import pytest
from sklearn.linear_model import Ridge

import stoker
from stoker.tuning.workers import cluster as limits


class Programs:
    """They run with `-S`, so the editable install's paths are missing unless a worker is given them."""

    def __init__(self, folder):
        self.folder, self.running = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def start(self, program, *options, paths=()):
        command = [sys.executable, "-S", "-m", "dask", program, *options, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        paths = os.pathsep.join([sysconfig.get_path("purelib"), *paths])
        environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
        environment["DASK_TEMPORARY_DIRECTORY"] = str(self.folder)
        self.running.append(subprocess.Popen(command, env=environment, cwd=self.folder, stderr=subprocess.DEVNULL))
        return self.running[-1]

    @contextmanager
    def client(self):
        from distributed import Client

        with Client(self.address, set_as_default=False, timeout=60) as client:
            yield client

    def add_workers(self, count, paths=sys.path):
        with self.client() as client:
            wanted = len(client.nthreads()) + count
            added = [
                self.start("worker", self.address, "--no-nanny", "--nthreads", "2", paths=paths) for _ in range(count)
            ]
            client.wait_for_workers(wanted, timeout=120)
        return added

    def stop(self, *programs):
        for program in programs:
            program.kill()
            program.wait()


@pytest.fixture(scope="module")
def dask(need, tmp_path_factory):
    need(find_spec("distributed"), "Dask")
    programs = Programs(tmp_path_factory.mktemp("dask"))
    yield programs
    programs.stop(*programs.running)


@pytest.fixture
def empty(dask):
    """The cluster, with no workers."""
    dask.stop(*dask.running[1:])
    with dask.client() as client:
        while client.nthreads():
            time.sleep(0.05)
    return dask


@pytest.fixture
def staffed(dask):
    """The cluster, with two workers of two threads."""
    with dask.client() as client:
        dask.add_workers(2 - len(client.nthreads()))
    return dask


@pytest.fixture
def refusal(search, spy):
    """The message of a training that is refused before any fit."""

    def refuse(address, **keywords):
        with pytest.raises(stoker.StokerError) as error:
            search(scheduler=address, **keywords)
        assert not spy.fits()
        return str(error.value)

    return refuse


@pytest.mark.parametrize(
    "address",
    ["tcp://ann:hunter2@127.0.0.1:1", "ann:hunter2@127.0.0.1:1", "tcp://ann:hunter2", "127.0.0.1:1?password=hunter2"],
)
def test_a_password_is_never_printed(cli, runs, tmp_path, monkeypatch, caplog, address):
    monkeypatch.setattr("stoker.declare.catalog.Catalog.registry", lambda _: type("Ready", (), {"prepare": id}))
    runs.to_csv(tmp_path / "runs.csv", index=False)
    done = cli("train", "table", tmp_path / "runs.csv", "--target", "y", "--scheduler", address)
    assert done.code == 2
    assert "tcp://HOST:8786" in done.err
    assert "hunter2" not in done.out + done.err + caplog.text


def test_a_scheduler_that_is_down(refusal, need, monkeypatch):
    need(find_spec("distributed"), "Dask")
    monkeypatch.setattr(limits, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_scheduler_with_no_workers(empty, refusal, monkeypatch):
    monkeypatch.setattr(limits, "FIRST_WORKER_SECONDS", 0.3)
    assert f"has no workers. Start some with: dask worker {empty.address}" in refusal(empty.address)


def test_a_worker_without_stoker(empty, refusal):
    if stoker.__file__.startswith(sysconfig.get_path("purelib")):
        pytest.skip("Stoker is installed beside Dask, and cannot be hidden")
    bare = empty.add_workers(1, paths=())
    try:
        assert "lacks Stoker (ModuleNotFoundError" in refusal(empty.address)
    finally:
        empty.stop(*bare)


def test_a_worker_without_the_plugin(staffed, refusal, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    message = refusal(staffed.address, families=["spy", stoker.Family("mine", "only_here:Mine")])
    assert "lacks the family mine (ModuleNotFoundError: No module named 'only_here')" in message


def test_a_cluster_gives_the_same_model_from_data_sent_once(staffed, search, alone, spy, runs, monkeypatch):
    from distributed import Client

    sent, send = [], Client._send_to_scheduler

    def record(client, message):
        sent.append(cloudpickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        send(client, message)

    monkeypatch.setattr(Client, "_send_to_scheduler", record)
    assert search(scheduler=staffed.address) == alone
    assert b"".join(sent).count(runs["flow"].to_numpy()[:1].tobytes()) == 1
    processes, threads = map(set, zip(*spy.fits(), strict=True))
    assert processes == {program.pid for program in staffed.running[1:] if program.poll() is None}
    assert threads == {1}


def test_an_estimators_error_is_a_failed_trial_as_it_is_here(staffed, search):
    families = ["ridge", stoker.Family("wrong", lambda: Ridge(alpha=-1.0))]
    assert search(scheduler=staffed.address, families=families) == search(workers=1, families=families)


def test_killing_a_worker_in_mid_search_changes_nothing(staffed, search, alone, spy):
    spy.kill_at(20)
    assert search(scheduler=staffed.address) == alone
    assert sum(program.poll() is None for program in staffed.running[1:]) == 1


def test_losing_every_worker_ends_the_search(empty, search, spy, monkeypatch):
    monkeypatch.setattr(limits, "NO_WORKER_SECONDS", 0.1)
    empty.add_workers(1)
    spy.kill_at(5)
    with pytest.raises(stoker.StokerError, match=r"lost all its workers.*resumes"):
        search(scheduler=empty.address)


def test_losing_the_scheduler_ends_the_search(empty, search, caplog, monkeypatch):
    """Last, as it takes the scheduler."""
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    empty.add_workers(1)
    with pytest.raises(stoker.StokerError, match=r"stopped answering.*resumes"):
        search(scheduler=empty.address, progress=lambda share: share and empty.stop(empty.scheduler))
    assert "Traceback" not in caplog.text
