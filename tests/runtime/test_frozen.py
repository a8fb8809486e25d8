"""Saved models of each format. Once a format is released, a failure here is fixed in the code, never in the files."""

import json
import re
import zipfile

import numpy as np

from stoker.runtime import forms
from stoker.runtime.parts import _KINDS


def test_a_frozen_model_predicts_what_it_always_did(frozen, frozen_name):
    case = frozen(frozen_name)
    predicted = case.model.predict_columns(case.inputs, len(case.inputs))
    assert case.expected.iloc[:, 0].nunique() > 3
    for name, values in case.expected.items():
        np.testing.assert_allclose(predicted[name].astype(float), values.astype(float), rtol=1e-9, atol=1e-9)


def test_every_stored_kind_and_kernel_shape_has_a_frozen_model(frozen):
    text = ""
    for name in frozen.names:
        with zipfile.ZipFile(frozen(name).path) as archive:
            text += json.dumps(json.loads(archive.read("model.json")))
    remedy = "add a model to tests/runtime/frozen2/freeze.py, and run it"
    assert set(_KINDS) - set(re.findall(r'"\$": "(\w+)"', text)) == set(), remedy
    assert set(forms.MATERN) - set(re.findall(r'"shape": "(\w+)"', text)) == set(), remedy
