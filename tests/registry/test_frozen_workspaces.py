"""Workspaces that earlier releases stored. If one of these fails, mend the code and not the files."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stoker
import stoker_registry as registry

FROZEN = Path(__file__).parent / "frozen"


def test_this_release_has_a_frozen_workspace():
    assert (FROZEN / f"{version('stoker')}.zip").exists(), "run tests/registry/frozen/freeze.py"


@pytest.mark.parametrize("archive", sorted(FROZEN.glob("*.zip")), ids=lambda path: path.stem)
def test_a_frozen_workspace_is_read_and_added_to(archive, tmp_path, monkeypatch, mlflow, stock):
    shutil.unpack_archive(archive, tmp_path / "frozen")
    monkeypatch.setenv("STOKER_HOME", str(workspace := tmp_path / "frozen" / "workspace"))
    expected = json.loads(workspace.with_name("expected.json").read_bytes())
    rows = pd.DataFrame(expected["rows"])

    assert registry.models("gasifier")[list(expected["models"][0])].to_dict("records") == expected["models"]
    history = registry.history("gasifier")[list(expected["history"][0])]
    assert json.loads(history.to_json(orient="records")) == expected["history"]
    stock(workspace)
    for alias, reference in (("production", "gasifier/1"), ("staging", "gasifier/2")):
        for model in (stoker.load(f"gasifier@{alias}"), mlflow.pyfunc.load_model(f"models:/gasifier@{alias}")):
            np.testing.assert_allclose(model.predict(rows)["h2"], expected["h2"][reference], rtol=1e-9)

    assert registry.register(registry.pull("gasifier/1", tmp_path)) == "gasifier/3"
    assert registry.promote("gasifier/3").previous == 1
    assert registry.rollback("gasifier").version == 1
