import base64
import io
import json
import socket

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

import stoker
from stoker.serving import bodies, create_app

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def connect(frozen):
    def open_client(**keywords):
        models = [
            f"gas={frozen('linear').path}",
            frozen("snv").path,
            frozen("numbered").path,
            f"kiln={frozen('labels_and_gaps').path}",
        ]
        return TestClient(create_app(models, **keywords), base_url="http://localhost")

    return open_client


@pytest.fixture
def row(frozen):
    return frozen("linear").inputs.iloc[0].to_dict()


def records(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


@pytest.mark.parametrize(
    ("served", "name"), [("gas", "linear"), ("snv", "snv"), ("numbered", "numbered"), ("kiln", "labels_and_gaps")]
)
def test_one_row_rows_columns_and_a_file_all_give_the_models_predictions(connect, frozen, served, name):
    client, case, url = connect(), frozen(name), f"/models/{served}"
    rows, data = records(case.inputs), case.inputs.to_csv(index=False)
    one = client.post(f"{url}/predict", json=rows[0])
    replies = [
        [one.json()["prediction"]],
        client.post(f"{url}/batch", json={"rows": rows}).json()["predictions"],
        client.post(f"{url}/batch", json={"rows": rows * 40}).json()["predictions"][-12:],
        client.post(f"{url}/batch", json={"columns": {k: [r[k] for r in rows] for k in rows[0]}}).json()["predictions"],
        pd.DataFrame(
            client.post(f"{url}/batch", json={"columns": {k: [r[k] for r in rows] * 9 for k in rows[0]}}).json()[
                "predictions"
            ]
        ).tail(12),
        client.post(f"{url}/file?filename=runs.csv", content=data).json()["predictions"],
        pd.read_csv(io.BytesIO(client.post(f"{url}/file?format=csv", content=data).content)),
    ]
    for predictions in map(pd.DataFrame, replies):
        expected = case.expected.head(len(predictions)).astype(float)
        np.testing.assert_allclose(predictions[expected.columns].astype(float), expected, rtol=1e-9)
    target = case.model.targets[0]
    assert one.json()["units"] == {target.name: target.unit}
    assert one.headers["stoker-model"] == f"{served}/{one.json()['version']}"


def test_each_declared_example_predicts_and_fits_the_openapi_types(connect):
    client = connect()
    document = client.get("/openapi.json").json()
    for declared in client.get("/models").json()["models"]:
        name, schemas = declared["model"], document["components"]["schemas"]
        prediction = client.post(f"/models/{name}/predict", json=declared["example"]).json()["prediction"]
        assert prediction["in_domain"]
        assert list(prediction) == schemas[f"{name}.Prediction"]["required"]
        assert set(schemas[f"{name}.Row"]["required"]) <= set(declared["example"])
    temperature = schemas["gas.Row"]["properties"]["temperature"]
    assert temperature["x-unit"] == client.get("/models/gas").json()["inputs"][0]["unit"] != ""
    assert "trained on" in temperature["description"]

    from fastapi.openapi.models import OpenAPI

    OpenAPI.model_validate(document)
    page = client.get("/docs").text
    assert "oak &#34;red&#34;" in page
    assert "<script" not in page


@pytest.mark.parametrize("value", ["hot", "1,000", True, [800], {"value": 800}, None, -400, 10**400, float("inf")])
def test_a_bad_value_in_one_row_is_refused_by_name(connect, row, value):
    answer = connect().post("/models/gas/predict", content=json.dumps(row | {"temperature": value}))
    assert (answer.status_code, answer.json()["field"]) == (422, "temperature")
    assert "temperature" in answer.json()["error"]


def test_a_malformed_request_is_refused_by_name(connect, row):
    client, cold = connect(), {name: value for name, value in row.items() if name != "temperature"}
    columns = {name: [value] * 2 for name, value in row.items()}
    for path, body, status, field in [
        ("gas/predict", cold | {"temprature": 800}, 422, "temperature"),
        ("gas/predict", {"rows": [row]}, 422, "rows"),
        ("gas/predict", [row], 422, None),
        ("gas/batch", row, 422, "temperature"),
        ("gas/batch", {"rows": []}, 422, "rows"),
        ("gas/batch", {"rows": [row, 3]}, 422, "rows[1]"),
        ("gas/batch", {"rows": [row, cold]}, 422, "rows[1].temperature"),
        ("gas/batch", {"rows": [row, row | {"ash": [1]}]}, 422, "rows[1].ash"),
        ("gas/batch", {"columns": columns | {"ash": [1.0]}}, 422, "columns.ash"),
        ("gas/batch", {"columns": columns | {"ash": [1.0, True]}}, 422, "columns.ash[1]"),
        ("snv/predict", {"spectrum": [0.5] * 16}, 422, "900"),
        ("snv/predict", {"900": 0.5, "901": 0.6}, 422, None),
        ("gas/file?format=pdf", row, 422, "format"),
        ("coal/predict", row, 404, None),
        ("gas/guess", row, 404, None),
    ]:
        answer = client.post(f"/models/{path}", json=body)
        assert (answer.status_code, answer.json()["field"]) == (status, field), (path, answer.text)
    for body in (b"", b"{", b"\xff", b"[" * 5000):
        assert client.post("/models/gas/predict", content=body).status_code == 400
    unreadable = client.post("/models/gas/file?filename=../my runs.xlsx", content=b"not a workbook")
    assert unreadable.status_code == 422
    assert "my runs.xlsx" in unreadable.json()["error"]


def test_a_field_that_the_model_does_not_read_is_named_in_the_reply(connect, row):
    assert connect().post("/models/gas/predict", json=row | {"shift": "night"}).json()["ignored"] == ["shift"]


def test_a_misspelt_optional_input_is_refused_unless_the_input_is_sent_too(connect, row):
    client, wet = connect(), {name: value for name, value in row.items() if name != "moisture"}
    for typo in ("moistur", "mositure", "Moissture [%]"):
        answer = client.post("/models/gas/batch", json={"rows": [wet | {typo: 12}]})
        assert (answer.status_code, answer.json()["field"]) == (422, f"rows[0].{typo}")
        assert client.post("/models/gas/batch", json={"rows": [wet | {typo: 12, "moisture": None}]}).is_success
    assert client.post("/models/gas/batch", json={"rows": [wet | {"moisture_2": 12}]}).is_success


def test_a_group_is_recognised_under_any_spelling_of_its_header(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"Kiln No": np.repeat(list("abcdefgh"), 6), "heat": random.uniform(size=48)})
    frame["gas"] = 9 * frame["heat"] + random.normal(size=48)
    options = {"targets": "gas", "group": "Kiln No", "families": "linear", "register": False, "workers": 1}
    (model := stoker.train("table", frame, **options).model).save(tmp_path / "kiln.stoker")
    client = TestClient(create_app(tmp_path / "kiln.stoker"), base_url="http://localhost")
    rows = [{"kiln_no": "a", "heat": 0.5}, {"kiln_no": "z", "heat": 0.5}]
    served = pd.DataFrame(client.post("/models/kiln/batch", json={"rows": rows}).json()["predictions"])
    assert list(served["note"]) == ["", "unseen feedstock"]
    pd.testing.assert_frame_equal(served, model.predict(pd.DataFrame(rows)), check_dtype=False)


def test_bodies_and_rows_have_limits(connect, row, monkeypatch):
    client, body = connect(max_body_mb=0.01), json.dumps({"rows": [row] * 100}).encode()
    for path in ("batch", "file"):
        for content in (body, iter([body[:9000], body[9000:]])):
            answer = client.post(f"/models/gas/{path}", content=content)
            assert answer.status_code == 413
            assert "10,485 bytes" in answer.text
    monkeypatch.setattr(bodies, "MAX_ROWS", 3)
    assert [client.post("/models/gas/batch", json={"rows": [row] * n}).status_code for n in (3, 4)] == [200, 413]


def test_metrics_count_requests_and_rows(connect, row):
    client = connect()
    client.post(
        "/models/gas/batch", json={"rows": [row, row, row | {"temperature": 1200}, row | {"temperature": None}]}
    )
    client.post("/models/gas/predict", json={})
    client.post("/models/made-up/predict", json={})
    samples = [s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples]
    rows = {s.labels["outcome"]: s.value for s in samples if s.name == "stoker_rows_total"}
    assert rows == {"in_domain": 2, "out_of_domain": 1, "no_prediction": 1}
    assert {s.labels["status"]: s.value for s in samples if s.name == "stoker_requests_total"} == {"200": 1, "422": 1}
    assert {s.labels["model"] for s in samples} == {"gas", "snv", "numbered", "kiln"}


def test_a_token_guards_everything_but_the_health_status(connect, row):
    client = connect(token=TOKEN)
    for wrong in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", f"Digest {TOKEN}"):
        headers = {"Authorization": wrong}
        assert client.post("/models/gas/predict", json=row, headers=headers).status_code == 401
        for path in ("/", "/docs", "/metrics", "/models", "/openapi.json"):
            assert client.get(path, headers=headers).status_code == 401
    assert client.get("/health").json() == {"status": "ok"}
    for right in (f"Bearer {TOKEN}", f"Basic {base64.b64encode(f'anyone:{TOKEN}'.encode()).decode()}"):
        headers = {"Authorization": right, "Host": "plant.example"}
        assert client.post("/models/gas/predict", json=row, headers=headers).status_code == 200
        assert "gas" in client.get("/health", headers=headers).json()["models"]


def test_without_a_token_only_loopback_names_are_answered(connect):
    client = connect()
    hosts = {"127.0.0.1:8000": 200, "[::1]:8000": 200, "LocalHost": 200, "plant.example": 403, "[": 403}
    assert {host: client.get("/models", headers={"Host": host}).status_code for host in hosts} == hosts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["FILE", "--host", "plant.example"], "needs a token"),
        (["FILE", "--host", "0.0.0.0"], "needs a token"),
        (["FILE", "--host", ""], "needs a token"),
        (["FILE", "--token", "short"], "16 or more"),
        (["FILE", "--poll", "0"], "--poll"),
        (["FILE", "FILE"], "Give one another name"),
        (["gasifier"], "gasifier@production"),
        (["gasifier@latest"], "gasifier@production"),
        (["absent.stoker"], "Cannot open"),
    ],
)
def test_the_command_refuses_before_it_listens(frozen, cli, monkeypatch, arguments, message):
    monkeypatch.delenv("STOKER_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it opened a socket"))
    done = cli("serve", *(frozen("linear").path if argument == "FILE" else argument for argument in arguments))
    assert done.code == 2
    assert message in done.err


def test_a_port_in_use_gets_a_message(frozen):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(stoker.StokerError, match="another --port"):
        stoker.serve(frozen("linear").path, port=taken.getsockname()[1])


@pytest.mark.parametrize("count", [1, 5])
def test_a_long_reply_keeps_any_text_in_names_and_cells(monkeypatch, count):
    monkeypatch.setattr(bodies, "_ROWS_AT_ONCE", 2)
    notes = np.array(["50% ,\n %b", '"},{\\', "", "°C\r\n", "%%"], object)
    columns = {"row": np.arange(5), 'y %b "%"': np.array([1.0, np.nan, 1e-30, -np.inf, 0.1]), "in": notes != ""}
    columns = {name: values[:count] for name, values in (columns | {"note": notes}).items()}
    written = b"".join(bodies.json_parts({"model": "m"}, columns, by_rows=True))
    assert written == bodies.reply({"model": "m", "predictions": bodies.as_rows(columns)}).body
