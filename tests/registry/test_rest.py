"""The REST reader sends what MLflow's client would, and leaves to the client what it does not understand."""

import json
import sys

import pytest
import requests

from stoker_registry.store import rest
from stoker_registry.store.records import ClientRecords
from stoker_registry.store.settings import server_settings

ADDRESS = "https://127.0.0.1:1/team"


@pytest.fixture
def wire(monkeypatch, tmp_path):
    """No request leaves. Each is noted in `sent`, and gets the next of `replies`: a status and a JSON value."""

    def send(_, request, *, verify, cert, timeout, **__):
        send.sent.append((request.url, request.headers.get("Authorization"), verify, cert, timeout))
        reply = requests.Response()
        reply.status_code, body = send.replies.pop(0)
        reply._content = json.dumps(body).encode()
        return reply

    send.sent, send.replies = [], []
    monkeypatch.setattr(requests.Session, "send", send)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    with server_settings():
        yield send


def listed(name):
    return {"name": name, "latest_versions": [{"name": name, "version": "2"}]}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"USERNAME": "ada", "PASSWORD": "grün", "TOKEN": "unused"},
        {"USERNAME": "ada", "TOKEN": "abc"},
        {"INSECURE_TLS": "True"},
        {"INSECURE_TLS": "0", "SERVER_CERT_PATH": "authority.pem", "CLIENT_CERT_PATH": "mine.pem"},
    ],
)
def test_credentials_and_certificates_are_the_clients(wire, mlflow, monkeypatch, tmp_path, settings, saved):
    for name, value in settings.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", value)
    if saved:
        (tmp_path / ".mlflow").mkdir()
        (tmp_path / ".mlflow" / "credentials").write_text(
            "[mlflow]\nmlflow_tracking_username = bo\nmlflow_tracking_password = saved\n"
        )
    wire.replies += [(200, {"registered_model": listed("kiln 2")})] * 2
    client = mlflow.MlflowClient(ADDRESS, ADDRESS)
    monkeypatch.setattr(mlflow, "MlflowClient", lambda *_: pytest.fail("The client was used."))
    assert [ClientRecords(each).model("kiln 2").newest for each in (client, rest.RestClient(ADDRESS))] == [2, 2]
    assert wire.sent[0] == wire.sent[1]


def test_every_page_is_read(wire):
    wire.replies += [(200, {"registered_models": [listed("a")], "next_page_token": "on"})]
    wire.replies += [(200, {"registered_models": [listed("b")]})]
    assert [model.name for model in ClientRecords(rest.RestClient(ADDRESS)).models()] == ["a", "b"]
    assert wire.sent[1][0].endswith("page_token=on")


@pytest.mark.parametrize("reply", [(503, {}), (404, {"detail": "No such page"}), (200, {"hello": 1}), (200, [])])
def test_any_other_answer_is_left_to_the_client(wire, mlflow, reply):
    wire.replies += [reply, (200, {"registered_models": [listed("a")]})]
    assert [model.name for model in ClientRecords(rest.RestClient(ADDRESS)).models()] == ["a"]


def test_only_this_servers_own_files_are_fetched(wire):
    client = rest.RestClient(ADDRESS)
    assert [client.download(source, "f") for source in ("s3://bucket/a", "mlflow-artifacts://other/a")] == [None] * 2
    wire.replies += [(403, {})]
    assert client.download("mlflow-artifacts:/1/a", "f") is None
    assert [url for url, *_ in wire.sent] == [f"{ADDRESS}/api/2.0/mlflow-artifacts/artifacts/1/a/f"]


@pytest.mark.parametrize("name", ["WORKSPACE", "TRACKING_AUTH", "TRACKING_AWS_SIGV4", "OF_A_LATER_RELEASE"])
def test_another_setting_needs_the_client(monkeypatch, name):
    monkeypatch.delitem(sys.modules, "mlflow", raising=False)
    monkeypatch.setattr("os.environ", {"MLFLOW_TRACKING_TOKEN": "abc"})
    assert rest.is_enough()
    monkeypatch.setattr("os.environ", {f"MLFLOW_{name}": "1"})
    assert not rest.is_enough()
