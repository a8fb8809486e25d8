"""Chosen ranges and the plugin's own steps, from training to a saved model's predictions."""

import numpy as np
import pytest

import stoker
from stoker.runtime import Predictor
from stoker_pellet_nir.cubes.compiler import Program

QUICK = {"trials": 1, "register": False, "workers": 1}


@pytest.mark.parametrize(
    ("family", "chain"),
    [("pls", "emsc+gap1"), ("pls", "detrend+norm"), ("pls", "d1+area+detrend"), ("local_pls", "d1+snv")],
)
def test_a_saved_model_with_a_hole_reads_only_its_bands(mixtures, table, tmp_path, family, chain):
    x, amounts = mixtures(60, 60)
    data, ranges = table(x, ash=5 * amounts[:, 0]), {"bands": "1020-1200", "exclude_bands": "1100-1120"}
    space = {family: {"pretreatment": chain}}
    model = stoker.train("pellet_nir", data[:40], families=family, space=space, **ranges, **QUICK).model
    model.save(tmp_path / "m.stoker")
    expected = model.predict(data[40:])["ash"]
    assert np.corrcoef(expected, data["ash"][40:])[0, 1] > 0.7
    spoiled = data[40:].assign(**{"1000": np.nan, "1108": 9.0}).drop(columns="1236")
    np.testing.assert_allclose(Predictor.load(tmp_path / "m.stoker").predict(spoiled)["ash"], expected, rtol=1e-9)

    program, form, pixels = Program(40), model.members[0].form, model.evidence.x
    run = program.compiled([term.then(np.asarray) for term in program.add(form.predict, np.ones(1))])
    np.testing.assert_allclose(run(pixels.T.astype("f4")).T, form.predict(pixels), atol=2e-3)


def test_a_repeat_keeps_the_ranges(mixtures, table):
    x, amounts = mixtures(30)
    data = table(x, ash=5 * amounts[:, 0])
    first = stoker.train("pellet_nir", data, families="pls", bands=(1020, 1100), **QUICK).model
    again = stoker.train(data=data[:25], repeat=first, register=False, workers=1).model
    assert again.spectrum.axis.tolist() == list(range(1020, 1101, 4))


@pytest.mark.parametrize(
    ("family", "chain"), [("pls", "emsc+gap1+norm"), ("pls", "d1+detrend+area"), ("local_pls", "d1+snv")]
)
def test_exports_honour_the_ranges(mixtures, table, tmp_path, run_onnx, family, chain):
    x, amounts = mixtures(40, 60)
    data, space = table(x, ash=5 * amounts[:, 0]), {family: {"pretreatment": chain}}
    bands = "1000-1080,1100-1104,1140-1200"
    model = stoker.train("pellet_nir", data[:30], families=family, space=space, bands=bands, **QUICK).model
    new = data[[f"{band:g}" for band in model.spectrum.axis]][30:]
    stoker.export(model, tmp_path / "m.onnx")
    np.testing.assert_allclose(run_onnx(tmp_path / "m.onnx", new)["ash"], model.predict(new)["ash"], rtol=1e-7)
