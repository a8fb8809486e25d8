import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.support.memory_registry import memory_registry as memory_registry

import stoker
from stoker_registry.store.layout import sqlite_address
from stoker_registry.store.settings import import_mlflow


@pytest.fixture(scope="session", autouse=True)
def migrations_are_read_once():
    """MLflow would load all its migrations twice for each new workspace, to learn the name of the last."""
    utilities = import_mlflow(sql=True).store.db.utils
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utilities, "_get_latest_schema_revision", cache(utilities._get_latest_schema_revision))
        yield


@pytest.fixture(scope="session")
def runs():
    """`runs(rows, seed)` is a simulated table whose first rows do not depend on how many are asked for."""

    def make(rows=60, seed=0):
        draws = np.random.default_rng(seed).uniform(size=(rows, 5))
        frame = pd.DataFrame({"heat [K]": 500 + 400 * draws[:, 0], "air": draws[:, 1], "steam": draws[:, 2]})
        frame["gas [%]"] = 20 + 30 * draws[:, 0] + 10 * draws[:, 1] + 2 * draws[:, 3]
        frame["tar [g/kg]"] = 15 - 8 * draws[:, 0] - 4 * draws[:, 2] + draws[:, 4]
        return frame

    return make


@pytest.fixture(scope="session")
def fit():
    """`fit(frame)` is a quick linear model of the last two columns."""

    def train(frame, **keywords):
        defaults = {
            "targets": keywords.get("targets") or list(frame)[-2:],
            "families": "linear",
            "register": False,
            "workers": 1,
        }
        return stoker.train("table", frame, **defaults | keywords).model

    return train


@pytest.fixture(scope="session")
def model(runs, fit):
    """`model(rows, seed)` is `fit(runs(rows, seed))`, trained once."""
    return cache(lambda rows=60, seed=0: fit(runs(rows, seed)))


@pytest.fixture
def mlflow():
    """MLflow, whose process-wide addresses are cleared afterwards."""
    module = import_mlflow()
    yield module
    module.set_tracking_uri(None)
    module.set_registry_uri(None)


@pytest.fixture
def stock(mlflow, home):
    """`stock()` points MLflow at a workspace, as a user would, and returns its client."""

    def connect(folder=home):
        mlflow.set_tracking_uri(sqlite_address(folder))
        return mlflow.MlflowClient()

    return connect


@pytest.fixture
def tidy_away(mlflow):
    """`tidy_away(database, address)` deletes every run and experiment, and runs `mlflow gc`."""
    from mlflow.cli import gc

    def tidy(database, address=None):
        client = mlflow.MlflowClient(address or database)
        for experiment in client.search_experiments():
            client.delete_experiment(experiment.experiment_id)
        gc(["--backend-store-uri", database, "--tracking-uri", address or database], standalone_mode=False)

    return tidy


@pytest.fixture
def frozen_workspace(tmp_path, monkeypatch):
    """`frozen_workspace()` gives a fresh copy of a release's workspace, now current, and what it must hold."""
    copies = count()

    def unpack(archive=Path(__file__).parent / "frozen" / "0.1.0.zip"):
        shutil.unpack_archive(archive, folder := tmp_path / f"frozen {next(copies)}")
        monkeypatch.setenv("STOKER_HOME", str(folder / "workspace"))
        return folder / "workspace", json.loads((folder / "expected.json").read_bytes())

    return unpack


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """`with serving(command, url)` runs a server from when the URL answers, and yields its process, with its `log`."""

    @contextmanager
    def serve(command, url, **options):
        log = tmp_path_factory.mktemp("server") / "log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, cwd=log.parent, start_new_session=True, **options
            )
        try:
            deadline = time.monotonic() + 240
            while True:
                with suppress(OSError), urllib.request.urlopen(url, timeout=30):
                    break
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            process.log = log
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    if os.name != "posix":
        pytest.skip("servers are stopped by their process group")
    return serve


@pytest.fixture
def served():
    """`served("kiln", rows)` is what `stoker serve kiln@production` predicts for the target `gas`."""
    from fastapi.testclient import TestClient

    from stoker.serving import create_app

    def ask(name, rows):
        client = TestClient(create_app(f"{name}@production"), base_url="http://localhost")
        reply = client.post(f"/models/{name}/batch", json={"rows": rows.to_dict("records")})
        return pytest.approx([row["gas"] for row in reply.json()["predictions"]])

    return ask
