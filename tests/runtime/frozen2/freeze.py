"""Adds the frozen models of format 2 that are missing. That format is released, so none is ever remade.

    python tests/runtime/frozen2/freeze.py

Each kind that format 1 lacks needs a model here. All data is simulated.
"""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import stoker
from stoker.runtime import FORMAT_VERSION, forms, steps
from stoker.runtime.operations import named

HERE = Path(__file__).parent
FIRST = runpy.run_path(HERE.parent / "frozen" / "freeze.py")


class Equilibrium(forms.Form):
    """Solves y³ + y = k(T) by Newton's method."""

    def predict(self, x):
        constant = named(np.exp(6 - 4000 / (x[:, 0] + 273.15)), "constant")
        y = np.sqrt(constant)
        for _ in range(4):
            y = y - (y**3 + y - constant) / (3 * y * y + 1)
        lean = (x[:, 1] < 0.3) & ~(x[:, 0] >= 880)
        return np.column_stack([np.where(lean, 10 * y, 9 * y) + np.log(x[:, 2:5].sum(axis=1))])


class Shares(steps.Step):
    def apply(self, x):
        return x / abs(x).max(axis=1, keepdims=True) - (x > 50)


def models():
    model = stoker.load(HERE.parent / "frozen" / "linear.stoker")
    x, y = model.design.apply(model.evidence.x), model.evidence.y[:, 0]
    each = {"traced": Equilibrium(), "traced_step": FIRST["after"]([Shares()], x, y)}
    offset = forms.Linear(np.linspace(-0.01, 0.02, x.shape[1] + 1)[:, None], np.array([20.0]))
    each["study_offsets"] = forms.StudyOffsets(offset, ["lag"], np.array([30.0]), np.array([20.0]))
    return {name: FIRST["with_form"](model, form) for name, form in each.items()}


def kiln_model(family, wave=0.0):
    """Sums, a formula, and feedstocks so alike that rows between them are partly known."""
    random, study = np.random.default_rng(0), np.repeat(np.arange(6), 5)
    data = {"study": [f"S{s}" for s in study], "feed": 17 + 0.5 * study, "heat": random.uniform(0, 1, 30) + study / 4}
    mass, value = 99 - 20 * data["heat"] + random.normal(0, 1, 6)[study], data["feed"] * (1 + 0.2 * data["heat"])
    mass = mass - wave * (1 + np.sin(9 * data["heat"]))
    data |= {"mass": mass, "gas": 0.8 * (100 - mass), "value": value, "energy": mass * value / data["feed"]}
    targets = [
        stoker.Target("mass", "%", bounds=(0, 100), falls_with=["heat"]),
        stoker.Target("gas", "%", bounds=(0, 100)),
        stoker.Target("value"),
        stoker.Target("energy", "%", bounds=(0, 100), formula="mass * value / feed"),
    ]
    inputs = [stoker.Input("feed", role="feedstock", bounds=(0, 60)), stoker.Input("heat", required=True)]
    process = stoker.Process("kiln", inputs=inputs, targets=targets, totals=[["mass", "gas"]])
    return FIRST["train"](process, pd.DataFrame(data), group="study", families=family)


def main():
    assert FORMAT_VERSION == 2, "format 2 is released, and its models must stay as they are"
    kilns = {"identities": kiln_model("ridge"), "feedstock_kernel_shared": kiln_model("gaussian_process")}
    kilns["kernel_monotone"] = kiln_model("gaussian_process", wave=4.0)
    for name, model in (models() | kilns).items():
        if (HERE / f"{name}.stoker").exists():
            continue
        inputs = FIRST["probe"](model)
        predicted = model.predict_columns(inputs, 12)
        expected = {key: [None if v != v else v for v in predicted[key].tolist()] for key in predicted if key != "note"}
        replace(model, record={**model.record, "trials": [], "details": {}}).save(HERE / f"{name}.stoker")
        (HERE / f"{name}.json").write_text(json.dumps({"inputs": inputs, "expected": expected}) + "\n")
        print(f"Froze {name}")


if __name__ == "__main__":
    main()
