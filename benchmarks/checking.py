"""`stoker check` on simulated torrefaction runs.

Checking has no peer, so it stands beside a pandas script that is told every column, and checks the numbers, the sums,
repeated rows and the studies' names. Stoker also works out the columns, units and bases, and looks for leaks,
near-copies, codes for gaps and trends that go against the process.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from timing import STOKER, Comparison, best_time, command, show

import stoker

SIZES = (200, 20_000)
_CHECK = """
import difflib, pandas as pd

def check(path):
    runs = pd.read_csv(path).rename(columns=lambda header: header.split(" [")[0])
    numbers = runs.drop(columns=["feedstock", "study"]).apply(pd.to_numeric, errors="coerce")
    shares = numbers.drop(columns=["temperature", "residence_time"])
    yields = numbers[["mass_yield", "energy_yield"]]
    energy = numbers.mass_yield * numbers.hhv / numbers.feedstock_hhv
    faults = {
        "text": (numbers.isna() & runs[numbers.columns].notna()).any(axis=1),
        "impossible": ((shares < 0) | (shares > 100)).any(axis=1),
        "proximate": (numbers.volatile_matter + numbers.fixed_carbon + numbers.ash - 100).abs() > 3,
        "ultimate": (numbers.carbon + numbers.hydrogen + numbers.oxygen + numbers.ash - 100).abs() > 6,
        "fractions": (yields <= 1).any(axis=1),
        "energy yield": (numbers.energy_yield / energy - 1).abs() > 0.05,
        "repeated": numbers.duplicated(keep=False),
    }
    studies = list(runs.study.unique())
    alike = {name: difflib.get_close_matches(name, studies, 2, 0.88)[1:] for name in studies}
    return numbers.describe().to_string(), {name: list(runs.index[rows]) for name, rows in faults.items()}, alike
"""


def runs(rows: int) -> pd.DataFrame:
    """With 60 studies at most, as in the largest published compilations."""
    data = stoker.example("torrefaction", rows, seed=1)
    return data.assign(study=data["feedstock"] + " study " + (data.index * 6 // rows).astype(str))


def checking(path: Path, rows: int) -> Iterator[Comparison]:
    script: dict = {}
    exec(_CHECK, script)
    ours, theirs = best_time(lambda: stoker.check("torrefaction", path)), best_time(lambda: script["check"](path))
    yield Comparison(f"Check {rows:,} rows in Python", ours, "a pandas script", theirs)
    ours, megabytes = command(STOKER, "check", "torrefaction", path)
    theirs, _ = command(sys.executable, "-c", f"{_CHECK}\nprint(check({str(path)!r}))")
    yield Comparison(f"`stoker check`, {rows:,} rows", ours, "a pandas script", theirs, megabytes=megabytes)


def run() -> list[Comparison]:
    found: list[Comparison] = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            runs(rows).to_csv(path := Path(folder) / "runs.csv", index=False)
            found += checking(path, rows)
    return found


if __name__ == "__main__":
    show(run())
