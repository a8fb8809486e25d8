"""Reading and writing tables and spectra, beside pandas. All data is random and made for the run."""

import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Comparison, best_time, command, show

from stoker.read import read_table
from stoker.write import write_table


def runs(rows: int) -> pd.DataFrame:
    """A plant's log: an id, a fuel and 18 measurements."""
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame({f"x{j} (%)": rng.uniform(0, 100, rows).round(2 + j % 3) for j in range(17)})
    frame.insert(0, "T (°C)", rng.integers(650, 950, rows))
    frame.insert(0, "fuel", rng.choice(["pine", "straw", "olive stone"], rows))
    frame.insert(0, "run", [f"R{number}" for number in range(rows)])
    return frame


def spectra(rows: int, bands: int) -> pd.DataFrame:
    x = np.random.default_rng(rows).normal(0, 0.002, (rows, bands)).cumsum(axis=1) + 0.5
    return pd.DataFrame(x.round(6), pd.Index([f"S{i}" for i in range(rows)], name="sample"), 900 + np.arange(bands))


def compare(
    job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], repeats: int = 5
) -> Comparison:
    return Comparison(job, best_time(ours, repeats), peer, best_time(theirs, repeats))


def reading(folder: Path) -> list[Comparison]:
    results, path = [], folder / "table.csv"
    ours = partial(read_table, path)
    for rows in (200, 100_000):
        runs(rows).to_csv(path, index=False)
        results.append(compare(f"Read a clean CSV, {rows:,} × 20", ours, "pandas.read_csv", partial(pd.read_csv, path)))
    script = "import sys; from stoker.read import read_table; read_table(sys.argv[1])"
    seconds, megabytes = command(sys.executable, "-c", script, path)
    peer, _ = command(sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", path)
    results.append(Comparison("The same, from a cold start", seconds, "pandas.read_csv", peer, megabytes=megabytes))

    text = runs(100_000).to_csv(index=False, sep=";", decimal=",")
    path.write_text(f"Plant log\n\n{text}\nSource: the control room\n", "cp1252")
    told = partial(pd.read_csv, path, sep=";", decimal=",", encoding="cp1252", skiprows=2, nrows=100_000)
    job = "Read 100,000 × 20 with a title, a note and decimal commas"
    results.append(compare(job, ours, "pandas.read_csv, told the layout", told, 3))

    spectra(2000, 1000).to_csv(path)
    job = "Read spectra, 2,000 × 1,000"
    results.append(compare(job, partial(ours, spectral=True), "pandas.read_csv", partial(pd.read_csv, path), 3))

    (scans := folder / "scans").mkdir()
    for sample, scan in spectra(200, 256).iterrows():
        scan.rename("Absorbance").to_csv(scans / f"{sample}.csv", index_label="Wavelength (nm)")

    def stack() -> pd.DataFrame:
        return pd.concat({file.stem: pd.read_csv(file, index_col=0) for file in scans.iterdir()}, axis=1).T

    results.append(compare("Read a folder of 200 scans", partial(read_table, scans, spectral=True), "pandas", stack, 3))

    write_table(runs(10_000), book := folder / "table.xlsx")
    theirs = partial(pd.read_excel, book, engine="calamine")
    return [*results, compare("Read xlsx, 10,000 × 20", partial(read_table, book), "pandas with calamine", theirs, 3)]


def writing(folder: Path) -> list[Comparison]:
    frame, text, book = runs(10_000), folder / "out.csv", folder / "out.xlsx"
    to_csv = partial(frame.to_csv, text, index=False)
    to_excel = partial(frame.to_excel, book, index=False, engine="xlsxwriter")
    return [
        compare("Write csv, 10,000 × 20", partial(write_table, frame, text), "DataFrame.to_csv", to_csv),
        compare("Write xlsx, 10,000 × 20", partial(write_table, frame, book), "pandas with XlsxWriter", to_excel, 2),
    ]


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return reading(Path(folder)) + writing(Path(folder))


if __name__ == "__main__":
    show(run())
