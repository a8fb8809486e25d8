"""Each feature at a usual size and at ten times that size, in CPU time. All data is simulated.

The peer is Stoker itself on the larger input, so the ratio is the growth: about 10 for work that is linear, and less
where a fixed cost or a cap rules. Models are untuned ridge or PLS, so that the feature is timed, and not the model.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.io
import xlsxwriter
from reading import runs, spectra
from timing import Comparison, best_time, show

import stoker
from stoker.read import read_table
from stoker.write import write_table
from stoker_pellet_nir.exploration import explore

Job = Callable[[], object]
QUICK = {"tune": False, "workers": 1, "register": False}

torrefaction = partial(stoker.example, "torrefaction", seed=11)
pellets = partial(stoker.example, "pellet_nir", seed=11)


@cache
def model(process: str = "torrefaction", rows: int = 200) -> stoker.Model:
    family = "pls" if process == "pellet_nir" else "ridge"
    return stoker.train(process, stoker.example(process, rows, seed=12), families=family, **QUICK).model


def saved(frame: pd.DataFrame, folder: Path, name: str = "table.csv") -> Path:
    frame.to_csv(folder / name, index=False)
    return folder / name


def plant_log(rows: int, folder: Path) -> Job:
    log = runs(rows).astype(object)
    log.iloc[::97, 3:] = "Bad"
    log["time"] = pd.date_range("2025-01-01", periods=rows, freq="7min").strftime("%d.%m.%Y %H:%M")
    path = saved(log, folder)
    return lambda: read_table(path).times("time")


def workbook(rows: int, folder: Path) -> Job:
    table = runs(rows)
    with xlsxwriter.Workbook(folder / "table.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0.0%"})
        sheet.write_row(0, 0, [*table, "share"])
        for row, cells in enumerate(table.to_numpy().tolist(), 1):
            sheet.write_row(row, 0, cells)
            sheet.write_formula(row, len(cells), f"=D{row + 1}/100", percent, cells[3] / 100)
    return partial(read_table, folder / "table.xlsx")


def jcamp_folder(files: int, folder: Path) -> Job:
    head = (
        "##XUNITS=NANOMETERS\n##YUNITS=ABSORBANCE\n##FIRSTX=900\n##LASTX=1899\n##NPOINTS=1000\n##XYDATA=(X++(Y..Y))\n"
    )
    for name, scan in spectra(files, 1000).iterrows():
        lines = np.column_stack([scan.index[::10], scan.to_numpy().reshape(-1, 10)]).tolist()
        body = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        (folder / f"{name}.jdx").write_text(f"##TITLE={name}\n{head}{body}##END=\n")
    return partial(read_table, folder, spectral=True)


def mat_file(rows: int, folder: Path) -> Job:
    scans = spectra(rows, 700)
    scipy.io.savemat(folder / "scans.mat", {"X": scans.to_numpy(), "wavelengths": scans.columns.to_numpy(float)})
    return partial(read_table, folder / "scans.mat", spectral=True)


def laboratory_values(rows: int, folder: Path) -> Job:
    scans = spectra(rows, 32).reset_index()
    values = pd.DataFrame({"sample": scans["sample"].repeat(2), "ash": np.linspace(1, 9, 2 * rows)})
    return partial(stoker.check, "pellet_nir", scans, reference=saved(values, folder), keep_outliers=True)


def near_copies(rows: int, folder: Path) -> Job:
    table = stoker.example("gasifier", rows // 2, seed=11)
    return partial(stoker.check, "gasifier", saved(pd.concat([table, table.round(1)]), folder))


def many_studies(rows: int, folder: Path) -> Job:
    table = torrefaction(rows).assign(study=[f"Laboratory {row // 5}, 2025" for row in range(rows)])
    return partial(stoker.check, "torrefaction", saved(table, folder))


def many_columns(columns: int, folder: Path) -> Job:
    random = np.random.default_rng(columns)
    numbers = pd.DataFrame(random.uniform(1, 99, (300, columns * 9 // 10)).round(2)).add_prefix("sensor_")
    labels = pd.DataFrame(random.choice(["on", "off", "idle"], (300, columns // 10))).add_prefix("mode_")
    table = numbers.join(labels).mask(random.random((300, columns)) < 0.05)
    return partial(stoker.check, "table", saved(table, folder), targets="sensor_0")


def several_files(files: int, folder: Path) -> Job:
    paths = [saved(torrefaction(50, seed=seed), folder, f"{seed}.csv") for seed in range(files)]
    return partial(stoker.train, "torrefaction", paths, targets="hhv", families="ridge", **QUICK)


def repeat(rows: int, _: Path) -> Job:
    stoker.train(
        "torrefaction", torrefaction(rows), targets="hhv", families="ridge", tune=False, workers=1, name="kiln"
    )
    return partial(stoker.train, repeat="kiln", workers=1)


def grown_file(rows: int, _: Path) -> Job:
    table = torrefaction(rows)
    earlier = stoker.adjust("starter:torrefaction", table[:-2], register=False).model
    return partial(stoker.adjust, earlier, table, register=False)


def second_instrument(samples: int, _: Path) -> Job:
    first = pellets(samples)
    bands = first.columns[-len(model("pellet_nir").spectrum.axis) :]
    second = first.assign(**first[bands] * np.linspace(1, 1.2, len(bands)))
    return partial(stoker.adjust, model("pellet_nir"), second, primary=first, register=False)


def grading(rows: int, folder: Path) -> Job:
    (limits := folder / "limits.toml").write_text(
        "[A]\nhhv = {min = 22}\nmass_yield = {min = 70}\n[B]\nhhv = {min = 20}"
    )
    return partial(model().predict, torrefaction(rows), limits=limits)


def new_plugin(rows: int, folder: Path) -> Job:
    path = saved(torrefaction(rows), folder)
    return lambda: stoker.new_plugin("kiln", path, folder=tempfile.mkdtemp(dir=folder))


FEATURES: list[tuple[str, int, str, Callable[[int, Path], Job]]] = [
    ("Read a log with words among its numbers, and dates", 10_000, "rows", plant_log),
    ("Read xlsx with formulas and percentages", 1000, "rows", workbook),
    ("Read a folder of JCAMP-DX", 100, "files", jcamp_folder),
    ("Read a MAT file", 500, "scans", mat_file),
    ("Check spectra joined to laboratory values", 1000, "scans", laboratory_values),
    ("Check spectra for wrong values", 100, "scans", lambda n, _: partial(stoker.check, "pellet_nir", pellets(n))),
    ("Check a gasifier table with near-copies", 1000, "rows", near_copies),
    ("Check a table of many studies", 1000, "rows", many_studies),
    ("Check a wide table with blanks", 50, "columns", many_columns),
    ("Train on several files", 3, "files", several_files),
    ("Train with `--repeat`", 200, "rows", repeat),
    ("Adjust a starter with a file that has grown", 15, "runs", grown_file),
    ("Adjust to a second instrument", 20, "samples", second_instrument),
    ("Monitor", 1000, "rows", lambda n, _: partial(stoker.monitor, model(), torrefaction(n))),
    (
        "Validate, with its page",
        100,
        "scans",
        lambda n, folder: partial(stoker.validate, model("pellet_nir"), pellets(n), folder / "page.html"),
    ),
    ("Predict and grade", 10_000, "rows", grading),
    ("Report", 200, "rows", lambda n, _: partial(stoker.report, model(rows=n))),
    (
        "Optimize",
        3,
        "feedstocks",
        lambda n, _: partial(stoker.optimize, model(), maximize="hhv", feedstock=torrefaction(n).iloc[:, :-6]),
    ),
    ("Suggest", 200, "rows", lambda n, _: partial(stoker.suggest, model(rows=n))),
    ("Choose 20 by Kennard-Stone", 500, "scans", lambda n, _: partial(stoker.first_samples, pellets(n))),
    ("Explore", 200, "scans", lambda n, folder: partial(explore, pellets(n), folder / "page.html")),
    ("Export as ONNX", 200, "rows", lambda n, folder: partial(stoker.export, model(rows=n), folder / "model.onnx")),
    ("Export as xlsx", 200, "rows", lambda n, folder: partial(stoker.export, model(rows=n), folder / "model.xlsx")),
    ("Draft a plugin from a table", 200, "rows", new_plugin),
    ("Replace a file of Stoker's", 10_000, "rows", lambda n, folder: partial(write_table, runs(n), folder / "out.csv")),
]


def run() -> list[Comparison]:
    results = []
    for feature, size, noun, prepare in FEATURES:
        seconds = []
        for count, repeats in ((size, 2), (10 * size, 1)):  # The first run of all pays for the imports.
            with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, STOKER_HOME=f"{folder}/workspace"):
                os.environ.pop("MLFLOW_TRACKING_URI", None)
                os.environ.pop("MLFLOW_REGISTRY_URI", None)
                seconds.append(best_time(prepare(count, Path(folder)), repeats, time.process_time))
        results.append(Comparison(f"{feature}, {size:,} {noun}", seconds[0], f"{10 * size:,} {noun}", seconds[1]))
    return results


if __name__ == "__main__":
    show(run())
