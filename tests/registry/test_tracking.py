"""What stock MLflow sees in a workspace, with MLflow itself as the oracle for the rows written in SQL."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
import stoker_registry as registry
from stoker_registry.registry import MlflowRegistry
from stoker_registry.runs import safe_key
from stoker_registry.stores import schema


def runs_of(client, name):
    found = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    (parent,) = (run for run in found if "mlflow.parentRunId" not in run.data.tags)
    return parent, {run.info.run_name: run for run in found if run is not parent}


def test_a_training_is_a_run_with_a_child_for_each_family_and_target(runs, stock, tmp_path):
    options = {"targets": ["gas [%]", "tar [g/kg]"], "families": ["linear", "ridge"], "trials": 4, "workers": 1}
    result = stoker.train("table", runs(), name="kiln", seed=7, **options)
    registry.promote(result)
    (tmp_path / "report.html").write_text("<p>report")
    MlflowRegistry().attach("kiln", 1, tmp_path / "report.html")

    client = stock()
    parent, children = runs_of(client, "kiln")
    version = client.get_model_version_by_alias("kiln", "production")
    assert (int(version.version), version.run_id, version.status) == (1, parent.info.run_id, "READY")
    assert parent.data.params["seed"] == "7"
    assert parent.data.params["data_sha256"] == result.model.record["provenance"]["data_sha256"]
    assert parent.data.tags["package/pandas"] == pd.__version__
    assert parent.data.metrics["gas/rows/rmse"] == result.scores["rmse"][0]
    assert set(children) == {"linear: gas", "linear: tar", "ridge: gas", "ridge: tar"}
    assert {child.data.tags["mlflow.parentRunId"] for child in children.values()} == {parent.info.run_id}

    trials = result.trials.query("family == 'ridge' and study != 'tar'")
    logged = client.get_metric_history(children["ridge: gas"].info.run_id, "trial/rmse_rows")
    assert {each.step: each.value for each in logged} == {t.number: t.rmse["gas"]["rows"] for t in trials.itertuples()}
    held = pd.read_csv(client.download_artifacts(version.run_id, "held_out.csv", tmp_path))
    gas = held.query("target == 'gas [%]' and scheme == 'rows'")
    assert ((gas["predicted"] - gas["measured"]) ** 2).mean() ** 0.5 == pytest.approx(result.scores["rmse"][0])
    assert "report.html" in [file.path for file in client.list_artifacts(version.run_id)]


def tables_of(folder):
    """Every row of the database, with identifiers, times and paths made alike."""
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        names = dict(database.execute("SELECT run_uuid, name FROM runs"))
        tables = {}
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = map(repr, database.execute(f"SELECT * FROM {table}"))
            rows = [re.sub(rf"{re.escape(folder.as_uri())}/artifacts(/\d)?", "", row) for row in rows]
            rows = [re.sub(r"\b[0-9a-f]{32}\b", lambda found: names[found[0]], row) for row in rows]
            tables[table] = sorted(re.sub(r"\b\d{13}\b|\d\d:\d\d:\d\d|(?<=\d{6}\.)\w{4}'", "", row) for row in rows)
    return tables


def test_the_sql_route_writes_what_mlflow_s_client_writes(model, mlflow, monkeypatch, tmp_path):
    """With more trials, and more parameters, than one of MLflow's batches holds."""
    trial = model().record["trials"][0]
    trials = [trial | {"number": number, "value": 1 / (1 + number)} for number in range(1100)]
    options = {f"option {number}": number for number in range(120)}
    long = replace(model(), record={**model().record, "trials": trials, "options": options})
    for route in ("sql", "client"):
        monkeypatch.setenv("STOKER_HOME", str(tmp_path / route))
        if route == "client":
            monkeypatch.setattr("stoker_registry.stores.has_known_tables", lambda _: False)
        for each in (long, model()):
            registry.promote(registry.register(each, "kiln"), reason="why")
        assert list(registry.models("kiln")["aliases"]) == [[], ["production"]]
    ours, theirs = tables_of(tmp_path / "sql"), tables_of(tmp_path / "client")
    assert sum("trial/loss" in row for row in ours["metrics"]) > 1100
    for table in theirs:
        assert ours[table] == theirs[table], table


def test_a_later_mlflow_s_tables_are_left_to_its_client(model, home, mlflow, monkeypatch):
    registry.register(model(), "kiln")
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        database.execute("ALTER TABLE model_versions ADD COLUMN novelty TEXT")
    monkeypatch.delattr("stoker_registry.stores.SqliteStore")
    assert registry.promote(registry.register(model(), "kiln")).version == 2
    assert stoker.load("kiln/1").reference == "kiln/1"


def test_a_new_workspace_has_the_tables_that_mlflow_s_migrations_make(mlflow):
    def lines(script):
        return sorted(line.strip(" \t,") for line in script.splitlines() if not line.startswith("-- Generated"))

    assert lines(schema.script()) == lines(schema.migrated())


def test_any_header_can_be_a_target(fit, runs, stock):
    names = {"gas [%]": "H₂/CO (% v/v), 'wet'", "tar [g/kg]": "=../tar {x}: 50%"}
    trained = fit(runs().rename(columns=names))
    registry.register(trained, "kiln")
    parent, children = runs_of(stock(), "kiln")
    for score in trained.record["scores"]:
        assert parent.data.metrics[f"{safe_key(score['target'])}/{score['scheme']}/rmse"] == score["rmse"]
    assert len(children) == 2


@given(st.lists(st.text(min_size=1, max_size=300), min_size=2, max_size=2, unique=True))
def test_keys_are_valid_for_mlflow_and_distinct(texts):
    from stoker_registry.stores.client import import_mlflow

    validate = import_mlflow().utils.validation._validate_metric
    for text in texts:
        validate(f"{safe_key(text)}/rows/rmse", 1.0, 0, 0)
    assert safe_key(texts[0]) != safe_key(texts[1])


def test_mlflow_s_telemetry_is_off(tmp_path):
    """In a bare environment, since MLflow turns it off by itself under pytest and in CI."""
    script = """
import socket
socket.socket.connect = socket.getaddrinfo = lambda *_, **__: print("a connection was tried")
from stoker_registry.stores.client import import_mlflow
telemetry = import_mlflow().telemetry
print(telemetry.utils._IS_IN_CI_ENV_OR_TESTING, telemetry.get_telemetry_client())
"""
    environment = {"HOME": str(tmp_path), "SYSTEMROOT": "C:\\Windows"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False None\n", done.stderr
