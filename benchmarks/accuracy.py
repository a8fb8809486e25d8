"""Stoker's default training on published tables with fixed folds, beside the peers' recorded errors.

python benchmarks/accuracy.py [PART_OF_A_TASK_NAME ...] [--tables] [--jobs N] [--without-group] [--without-optional]
    [--family NAME ...] [--trials N] [--target PART_OF_A_NAME]

With --family or --trials, each fold is also trained by default, and the two are compared. `--trials 16` takes about ten
times as long as the default.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import stoker

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def load_task(name: str) -> tuple[dict, pd.DataFrame]:
    return json.loads((DATA / "tasks" / f"{name}.json").read_text()), pd.read_csv(DATA / "tasks" / f"{name}.csv")


def run_fold(name: str, folds: str, target: str, fold: int, options: argparse.Namespace, search: dict) -> pd.DataFrame:
    """Train on the other folds, on one core, and predict this one from its inputs alone."""
    task, table = load_task(name)
    table = table.dropna(subset=target)
    train, test = table[table[folds] != fold], table[table[folds] == fold]
    grouping = {} if options.without_group else {"sample" if name.startswith("nir") else "group": "group"}
    columns = [*task["inputs"], target, *grouping.values()]
    start = time.process_time()
    keywords = {"targets": [target], "workers": 1, "register": False} | grouping | search
    result = stoker.train(task["process"], train[columns], **keywords)
    seconds = time.process_time() - start

    model = result.model
    inputs = task["inputs"]
    if options.without_optional and any(column.required for column in model.inputs):
        inputs = [column.header for column in model.inputs if column.required]
    predicted = model.predict(test[inputs])
    column = model.targets[0].name
    reported = result.scores.set_index("scheme")["rmse"]
    return pd.DataFrame(
        {
            "task": name,
            "folds": folds,
            "target": target,
            "squared": (predicted[column] - test[target]) ** 2,
            "coverage": test[target].between(predicted[f"{column}_low"], predicted[f"{column}_high"]),
            "reported": reported.get("groups" if folds == "fold_grouped" else "rows", reported["rows"]),
            "seconds": seconds,
        }
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    cases = rows.groupby(["task", "folds", "target"]).mean()
    cases.insert(0, "rmse", np.sqrt(cases.pop("squared")))
    cases["reported"] /= cases["rmse"]
    peers = pd.read_csv(DATA / "peers.csv").pivot(index=["task", "folds", "target"], columns="peer", values="rmse")
    for peer in ("autogluon", "flaml", "pls", "nirs4all"):
        cases[f"over_{peer}"] = cases["rmse"] / peers[peer]
    return cases.dropna(axis=1, how="all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[""])
    parser.add_argument("--tables", action="store_true", help="leave out the spectra")
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time, each on one core")
    parser.add_argument("--without-group", action="store_true", help="do not tell Stoker the groups")
    parser.add_argument("--without-optional", action="store_true", help="predict from the required inputs only")
    parser.add_argument("--family", action="append", help="tune this family, in place of the default blend")
    parser.add_argument("--trials", type=int, help="trials for each family")
    parser.add_argument("--target", default="", help="only the targets with this in their name")
    options = parser.parse_args()

    names = [path.stem for path in sorted((DATA / "tasks").glob("*.json"))]
    names = [n for n in names if any(part in n for part in options.tasks) and not (options.tables and "nir" in n)]
    fits = [
        (name, folds, target, fold)
        for name in names
        for folds, targets in load_task(name)[0]["scored"].items()
        for target in targets
        if options.target in target
        for fold in range(5)
    ]

    def measure(**search: object) -> pd.DataFrame:
        return summarise(pd.concat(Parallel(options.jobs)(delayed(run_fold)(*fit, options, search) for fit in fits)))

    cases = measure(families=options.family, trials=options.trials)
    if options.family or options.trials:
        cases[["over_default", "over_default_time"]] = (cases / measure())[["rmse", "seconds"]]
    print(cases.to_string(float_format="%.3f"))

    kinds = ["spectra" if task.startswith("nir") else folds for task, folds, _ in cases.index]
    ratios = cases.filter(regex="^over_|^reported")
    summary = np.exp(np.log(ratios).groupby(kinds).mean())
    summary = summary.join(cases.groupby(kinds).agg(coverage=("coverage", "mean"), least=("coverage", "min")))
    print("\nGeometric means of the ratios; mean and least coverage; the longest case's seconds a fit")
    print(summary.join(cases["seconds"].groupby(kinds).max()).to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
