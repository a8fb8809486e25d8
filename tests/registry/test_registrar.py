"""The process in which the command line writes to MLflow."""

import os
import subprocess
import sys
import threading
from operator import methodcaller

import numpy as np
import pytest

import stoker
from stoker import StokerError
from stoker.runtime.forms import Form, Traced
from stoker.tuning.own_process import start_pool
from stoker_registry import registrar
from stoker_registry.store.client import check_name


@pytest.fixture
def started(monkeypatch):
    monkeypatch.setattr(registrar, "executor", pool := start_pool(1))
    yield
    pool.shutdown(kill_workers=True)


def test_results_and_refusals_come_back_and_a_death_is_reported(started):
    assert registrar.call(os.getpid) != os.getpid()
    with pytest.raises(StokerError, match="cannot name a model"):
        registrar.call(check_name, "a/b")
    assert registrar.call(id, lock := threading.Lock()) == id(lock)  # It cannot travel, so the job is done here.
    with pytest.raises(StokerError, match="has died"):
        registrar.call(os._exit, 1)
    assert registrar.call(os.getpid) == os.getpid()


class Doubled(Form):
    def predict(self, x):
        return 2 * x


def test_a_plugins_form_travels_without_its_class(started):
    assert registrar.call(type, Doubled()) is Traced
    assert registrar.call(methodcaller("predict", np.ones((1, 1))), Doubled()).tolist() == [[2.0]]


def test_the_command_trains_and_registers_the_model_that_python_does(runs, fit, tmp_path):
    runs().to_csv(file := tmp_path / "runs.csv", index=False)
    options = ["--target", "gas", "--family", "linear", "--workers", "2"]
    command = [sys.executable, "-m", "stoker", "train", "table", file, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("Registered table/1.\n")
    assert "mlflow" not in done.stderr.lower()
    assert stoker.load("table/1").predict(runs()).equals(fit(file, targets="gas").predict(runs()))
