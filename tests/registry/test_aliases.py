"""Rolling back, and the record of who moved which alias."""

import getpass
import json
import shutil
import sys
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

import stoker
import stoker_registry as registry
from stoker import StokerError
from stoker_registry import promotion
from stoker_registry.gate.checks import check_skill


@pytest.fixture(scope="module")
def registered(model, tmp_path_factory):
    """A workspace with three versions, and a copy from which to restore it."""
    folder = tmp_path_factory.mktemp("aliases") / "workspace"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOKER_HOME", str(folder))
        patch.setenv("MLFLOW_TRACKING_URI", "")
        patch.setenv("MLFLOW_REGISTRY_URI", "")
        for _ in range(3):
            registry.register(model(), "kiln")
    return folder, shutil.copytree(folder, folder.with_name("copy"))


@pytest.fixture(autouse=True)
def home(home, registered, monkeypatch):
    folder, copy = registered
    shutil.copytree(copy, folder, dirs_exist_ok=True)  # In place, since MLflow keeps its own connections open.
    monkeypatch.setenv("STOKER_HOME", str(folder))
    return folder


def story():
    return [tuple(row) for row in registry.history("kiln")[["action", "previous", "version"]].fillna(0).to_numpy()]


def test_each_rollback_goes_one_holder_further_back(cli):
    for number in (1, 3, 2):
        registry.promote(f"kiln/{number}")
    registry.promote("kiln/1", "staging")
    assert cli("rollback", "kiln").out == "kiln@production is again kiln/3 (it was version 2)\n"
    assert registry.rollback("kiln@production").version == 1
    with pytest.raises(StokerError, match="no earlier holder"):
        registry.rollback("kiln")
    registry.promote("kiln/2")
    assert registry.rollback("kiln").version == 1
    assert stoker.load("kiln@production").reference == stoker.load("kiln@staging").reference == "kiln/1"


def test_a_version_promoted_twice_is_returned_to_twice():
    for number in (1, 2, 1, 3):
        registry.promote(f"kiln/{number}")
    assert [registry.rollback("kiln").version for _ in range(3)] == [1, 2, 1]


def test_the_history_says_who_when_and_why(cli, fit, runs):
    cli("promote", "kiln/1", "--reason", "first [red]campaign")
    registry.register(fit(runs().drop(columns="steam")), "kiln")
    assert "FORCED  accuracy" in cli("promote", "kiln/4", "--force", "--reason", "steam meter broke").err
    cli("rollback", "kiln", "--reason", "it was mended")
    history = json.loads(cli("models", "kiln", "--json").out)["history"]
    assert [(move["action"], move["version"], move["reason"], move["failed"]) for move in history] == [
        ("promote", 1, "first [red]campaign", []),
        ("force", 4, "steam meter broke", ["accuracy"]),
        ("rollback", 1, "it was mended", []),
    ]
    assert {move["by"] for move in history} == {getpass.getuser()}
    assert timedelta(0) <= datetime.now(UTC) - datetime.fromisoformat(history[0]["at"]) < timedelta(hours=1)
    assert "first [red]campaign" in cli("models", "kiln").out


def test_a_dry_run_and_a_repeat_move_nothing(cli):
    assert cli("promote", "kiln/1", "--dry-run").out == "kiln@production would become kiln/1\n"
    assert story() == []
    registry.promote(stoker.load("kiln/1"))
    assert cli("promote", "kiln/1").out == "kiln@production is already kiln/1\n"
    assert story() == [("promote", 0, 1)]


@pytest.mark.parametrize("alias", ["latest", "V2", "a b", "", "Production"])
def test_a_bad_alias_is_refused(alias):
    with pytest.raises(StokerError, match="alias"):
        registry.promote("kiln/1", alias)


def test_a_move_made_through_mlflow_is_shown_and_can_be_undone(stock):
    registry.promote("kiln/1")
    stock().set_registered_model_alias("kiln", "production", "3")
    assert registry.rollback("kiln").version == 1
    assert story() == [("promote", 0, 1), ("outside", 1, 3), ("rollback", 3, 1)]


def test_deleted_versions_are_neither_returned_to_nor_numbered_again(stock, model):
    registry.promote("kiln/3")
    registry.promote("kiln/2")
    client = stock()
    client.delete_model_version("kiln", "3")
    client.delete_experiment(client.get_experiment_by_name("kiln").experiment_id)
    with pytest.raises(StokerError, match="Cannot roll back to kiln/3"):
        registry.rollback("kiln")
    assert stoker.load("kiln").reference == "kiln/2"
    assert registry.register(model(), "kiln") == "kiln/4"
    assert client.get_experiment_by_name("kiln").lifecycle_stage == "active"


def test_a_gate_passed_against_one_holder_does_not_unseat_another(monkeypatch):
    def someone_else_promotes(model):
        monkeypatch.setattr(promotion, "check_skill", check_skill)
        registry.promote("kiln/2")
        return check_skill(model)

    monkeypatch.setattr(promotion, "check_skill", someone_else_promotes)
    with pytest.raises(StokerError, match="Someone else moved kiln@production"):
        registry.promote("kiln/1")
    assert story() == [("promote", 0, 2)]


@pytest.mark.parametrize("calls", [0, 1, 2, 3])
def test_a_move_cut_short_after_any_call_leaves_a_true_history(mlflow, monkeypatch, calls):
    def cut(method):
        return lambda *arguments: method(*arguments) if next(made) < calls else sys.exit()

    registry.promote("kiln/1")
    made = count()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for name in ("set_registered_model_tag", "set_registered_model_alias", "delete_registered_model_tag"):
            patch.setattr(mlflow.MlflowClient, name, cut(getattr(mlflow.MlflowClient, name)))
        registry.promote("kiln/2")
    moved = [("promote", 1, 2)] if calls > 1 else []
    assert story() == [("promote", 0, 1), *moved]
    registry.promote("kiln/3")
    assert story() == [("promote", 0, 1), *moved, ("promote", 1 + len(moved), 3)]
