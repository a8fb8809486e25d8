"""A team's MLflow server on PostgreSQL, and servers that fail."""

import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
import requests

import stoker
import stoker_registry as registry
from stoker import StokerError
from stoker_registry.registry import MlflowRegistry
from stoker_registry.store import rest
from stoker_registry.store.client import Store

PASSWORD = "hunter2%2Fsecret"


@pytest.fixture(scope="module")
def postgresql(need, free_port):
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    pg_ctl, port = need(found, "PostgreSQL"), free_port()
    owner = "postgres" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def control(*arguments):
            command = [pg_ctl, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "--username mlflow --auth trust --no-sync --encoding UTF8")
        control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")


@pytest.fixture(scope="module")
def server(postgresql, serving, free_port, tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", postgresql, "--workers", 1]
    command += ["--artifacts-destination", tmp_path_factory.mktemp("served"), "--host", "127.0.0.1", "--port", port]
    command += ["--app-name", "basic-auth"]
    accounts = tmp_path_factory.mktemp("accounts")
    (accounts / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{accounts}/users.db\n"
        f"admin_username = ada\nadmin_password = {unquote(PASSWORD)}\nauth_cache_ttl_seconds = 600\n"
    )
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_AUTH_CONFIG_PATH": str(accounts / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "only for this test",
    }
    with serving(command, f"http://127.0.0.1:{port}/health", env=os.environ | quiet):
        yield f"http://ada:{PASSWORD}@127.0.0.1:{port}"


@pytest.fixture(autouse=True)
def no_password_escapes(capfd, caplog, tmp_path):
    """Nothing printed, logged or stored during any test here holds the password."""
    caplog.set_level(logging.DEBUG)
    yield
    logged = [record.getMessage() for record in caplog.get_records("call")]
    stored = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert not [text for text in (*capfd.readouterr(), *logged, *stored) if "hunter2" in text]


def failure(job):
    with pytest.raises(StokerError) as caught:
        job()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_one_workspace_trains_and_promotes_and_another_pulls(server, fit, runs, tmp_path, monkeypatch, mlflow):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setenv("STOKER_HOME", str(tmp_path / "lab"))
    first, second = (fit(runs(rows), register=True, name="team kiln") for rows in (60, 90))
    registry.promote(first)
    registry.promote(second, reason="more rows")
    (tmp_path / "report.html").write_text("<p>report")
    MlflowRegistry().attach("team kiln", 2, tmp_path / "report.html")
    assert MlflowRegistry().attachments("team kiln", 2, "*.html") == {
        "report.html": (tmp_path / "report.html").read_bytes()
    }
    assert MlflowRegistry().attachments("team kiln", 1, "*.json") == {}
    assert [path.name for path in (tmp_path / "lab").iterdir()] == ["journals"]

    monkeypatch.setenv("STOKER_HOME", str(tmp_path / "plant"))
    pulled = stoker.load(registry.pull("team kiln@production", tmp_path / "kiln.stoker"))
    expected = second.predict(runs(5, 1))
    pd.testing.assert_frame_equal(pulled.predict(runs(5, 1)), expected, check_exact=True)
    assert list(registry.models("team kiln")["aliases"]) == [[], ["production"]]
    assert "team kiln" in list(registry.models()["name"])
    assert registry.rollback("team kiln").version == 1
    assert list(registry.history("team kiln")["reason"]) == ["", "more rows", ""]
    assert "has no version 3" in failure(lambda: stoker.load("team kiln/3"))
    assert "ada:***@127.0.0.1" in failure(lambda: stoker.load("oven"))
    registry.ui()
    assert not (tmp_path / "plant").exists()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", re.sub(r"ada:.*@", "", server))
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ada")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", unquote(PASSWORD))
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model("models:/team kiln/2").predict(runs(5, 1)), expected)
    client = mlflow.MlflowClient()
    run = client.get_run(client.get_model_version("team kiln", "2").run_id)
    assert run.info.status == "FINISHED"
    assert run.info.artifact_uri.startswith("mlflow-artifacts:")
    assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]


@pytest.fixture
def login(server, monkeypatch):
    """The server's address, with the administrator's name and password in MLflow's variables."""
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ada")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", unquote(PASSWORD))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address := re.sub(r"ada:.*@", "", server))
    return address


def refused_before_the_search(fit, runs, name):
    return failure(lambda: fit(runs(), register=True, name=name, progress=lambda _: pytest.fail("It searched.")))


def test_versions_outlive_their_runs(login, postgresql, model, runs, mlflow, tidy_away, served, tmp_path):
    client = mlflow.MlflowClient()
    registry.register(model(60), "new")
    # As release 0.1.0 registered: the version's source is in its run.
    first, run = client.get_model_version("new", "1"), client.create_run(client.create_experiment("old")).info
    client.log_artifacts(run.run_id, mlflow.artifacts.download_artifacts(first.source, dst_path=tmp_path), "model")
    client.create_registered_model("old")
    client.create_model_version("old", f"{run.artifact_uri}/model", run.run_id, first.tags)
    client.set_registered_model_alias("old", "production", "1")
    assert registry.repair().endswith(": 1.")
    assert registry.repair().endswith(": 0.")
    assert not [name for name in registry.models()["name"] if "in use" in name]
    registry.promote("new/1")
    registry.promote(registry.register(model(90), "new"))

    tidy_away(postgresql, login)
    with pytest.raises(mlflow.MlflowException, match=r"RESOURCE_DOES_NOT_EXIST|PERMISSION_DENIED"):
        client.get_run(first.run_id)
    assert registry.rollback("new").version == 1
    for name in ("new", "old"):
        for loaded in (stoker.load(f"{name}@production"), mlflow.pyfunc.load_model(f"models:/{name}@production")):
            pd.testing.assert_frame_equal(loaded.predict(runs(5, 1)), model(60).predict(runs(5, 1)))
        assert model(60).predict(runs(5, 1))["gas"].tolist() == served(name, runs(5, 1))
    assert registry.register(model(), "new") == "new/3"


def test_a_reader_learns_before_the_search_that_it_may_not_write(server, login, model, fit, runs, monkeypatch):
    registry.register(model(), "adas")
    account = {"username": "bo", "password": "another long password"}
    assert requests.post(f"{server}/api/2.0/mlflow/users/create", json=account).ok
    for key, value in account.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{key.upper()}", value)
    assert stoker.load("adas").reference == "adas/1"
    assert "needs EDIT rights" in refused_before_the_search(fit, runs, "adas")
    assert fit(runs(), register=True, name="bo").reference == "bo/1"


def test_files_that_would_not_reach_the_server_are_refused_before_the_search(
    login, fit, runs, mlflow, home, monkeypatch
):
    create, root = mlflow.MlflowClient.create_experiment, home.with_name("on the server")
    with monkeypatch.context() as patch:  # As a server with --no-serve-artifacts makes them.
        patch.setattr(
            mlflow.MlflowClient, "create_experiment", lambda client, name, *_: create(client, name, str(root))
        )
        assert "--artifacts-destination" in refused_before_the_search(fit, runs, "unproxied")
    assert not root.exists()
    MlflowRegistry().prepare("unproxied")


def test_a_server_may_be_the_registry_alone(login, fit, runs, monkeypatch, mlflow, home):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", login)
    trained = fit(runs(), register=True, name="apart")
    registry.promote(trained)
    assert (home / "artifacts" / "runs" / registry.models("apart")["run_id"][0]).is_dir()
    shutil.rmtree(home)
    pd.testing.assert_frame_equal(stoker.load("apart@production").predict(runs(5)), trained.predict(runs(5)))


def test_the_rest_api_gives_what_the_client_gives(login, model, runs, mlflow, monkeypatch, tmp_path):
    def read():
        tables = registry.models(), registry.models("by rest"), registry.history("by rest")
        file = registry.pull("by rest@production", tmp_path / "pulled.stoker")
        missing = [failure(partial(stoker.load, each)) for each in ("by rest/9", "by rest@best", "absent")]
        return [table.to_json() for table in tables], file.read_bytes(), missing

    registry.promote(registry.register(model(60), "by rest"), reason="größer")
    registry.register(model(90), "by rest")
    mlflow.MlflowClient().register_prompt("hidden", "A text.")
    expected = read()
    monkeypatch.setattr(rest, "is_enough", lambda: True)
    assert "There is no model" in failure(lambda: stoker.load("hidden"))
    monkeypatch.setattr(mlflow, "MlflowClient", lambda *_: pytest.fail("The client was used."))
    monkeypatch.setattr(Store, "files_at", lambda *_: pytest.fail("The client was used."))
    assert read() == expected


def test_a_command_predicts_from_a_server_without_mlflow(server, model, runs, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    registry.promote(registry.register(model(), "light"))
    runs(3).to_csv(rows := tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "stoker", "predict", "light@production", rows]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "light/1 predicted" in done.stderr
    assert not re.search(r"\| +mlflow$", done.stderr, re.MULTILINE)


def test_a_server_that_is_down_is_reported_before_the_search(fit, runs, monkeypatch, free_port, home):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:{PASSWORD}@127.0.0.1:{free_port()}")
    message = failure(lambda: fit(runs(), register=True, progress=lambda _: pytest.fail("It searched.")))
    assert "Cannot reach the MLflow server http://ada:***@" in message
    assert not home.exists()


def test_a_model_outlives_a_server_that_fails_during_the_search(server, fit, runs, monkeypatch, free_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    dead = f"http://ada:{PASSWORD}@127.0.0.1:{free_port()}"

    def train():
        fit(runs(), register=True, name="kept", progress=lambda _: monkeypatch.setenv("MLFLOW_TRACKING_URI", dead))

    file, name = re.search(r'stoker register "(.*)" --name "(.*)"', failure(train)).groups()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    assert "There is no model" in failure(lambda: stoker.load("kept"))
    assert registry.register(file, name) == "kept/1"


def test_a_server_s_settings_last_for_one_job(server, model, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "77")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    before = dict(os.environ)
    with ThreadPoolExecutor(3) as threads:
        assert len(list(threads.map(stoker.load, [registry.register(model(), "guest")] * 6))) == 6
    assert dict(os.environ) == before


def test_a_failed_upload_leaves_no_version(server, model, monkeypatch, mlflow):
    def fail(*_):
        raise OSError(f"lost the connection to {server}/api")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setattr(mlflow.MlflowClient, "log_model_artifacts", fail)
    assert "lost the connection to http://ada:***@" in failure(lambda: registry.register(model(), "cut"))
    assert "There is no model" in failure(lambda: stoker.load("cut"))


def test_a_silent_server_does_not_hang_a_poll(monkeypatch):
    monkeypatch.setattr("stoker_registry.store.connection._PROBE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert "Cannot reach" in failure(lambda: MlflowRegistry().resolve("kiln@production"))


@contextmanager
def answering(status, body):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            yield f"http://ada:{PASSWORD}@127.0.0.1:{mock.server_port}"
        finally:
            mock.shutdown()


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (401, "MLFLOW_TRACKING_PASSWORD"),
        (503, "Cannot reach"),
        (200, "MLFLOW_TRACKING_URI"),
        (404, "MLFLOW_TRACKING_URI"),
    ],
)
def test_a_refusal_or_another_program_s_answer_is_reported_before_the_search(monkeypatch, status, words):
    with answering(status, b"<html>Hello</html>") as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert words in failure(lambda: MlflowRegistry().prepare("kiln"))


@pytest.mark.parametrize(
    "address",
    [
        "http://ada:hunter2/x@127.0.0.1:{port}",
        "http://ada:x#hunter2@127.0.0.1:{port}",
        "http://ada:x@hunter2@127.0.0.1:{port}",
        "http://hunter2@127.0.0.1:{port}",
        "ada:hunter2@127.0.0.1:{port}",
        "htp://ada:hunter2@127.0.0.1:{port}",
        "postgresql://127.0.0.1:{port}/mlflow?password=hunter2",
    ],
)
def test_a_mistyped_address_keeps_its_password(monkeypatch, free_port, address):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address.format(port=free_port()))
    assert "***" in failure(registry.models)
