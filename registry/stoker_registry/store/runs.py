"""A model's record as MLflow runs: one for the training, a child for each family and target, and tuned trials.

The training's run has the options and the data's SHA-256 as parameters, package versions as tags, and scores as metrics
named `TARGET/SCHEME/rmse` and so on. Its files are `scores.csv`, `leaderboard.csv`, `trials.csv`, `held_out.csv` and
`training_data.csv`. The best 200 trials of a study get a run, and pruned ones show as killed. Characters that MLflow
refuses in a key become `_`, with a short hash.
"""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stoker.model import Model
from stoker.write import write_table
from stoker_registry.store.client import user
from stoker_registry.store.dataset import DATA_FILE, keeps_data, log_dataset, training_table

MOST_TRIAL_RUNS = 200
"""Of each study, the best this many trials get a run. `trials.csv` has them all."""
_STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_LONGEST_VALUE = 5000
_PREDICTED = {"value": "predicted", "low": "low", "high": "high"}
_FAMILY_SCORES = ("rmse", "mse", "r2", "rmse_groups", "r2_groups", "weight", "weight_unseen", "trials", "terms")


def start_training_run(client: Any, experiment: str, model: Model, name: str, now: int) -> Any:
    """Log the options and scores, and return the `RunInfo`. `now` is the run's end, in milliseconds."""
    record, provenance = model.record, model.record["provenance"]
    params = {"process": model.process, **record["options"]}
    params |= {key: provenance[key] for key in ("source", "data_sha256", "rows", "seed")}
    scores = {
        f"{safe_key(score['target'])}/{score['scheme']}/{safe_key(key)}": value
        for score in record["scores"]
        for key, value in score.items()
    }
    tags = {f"package/{safe_key(package)}": version for package, version in provenance["packages"].items()}
    tags |= {"mlflow.source.name": "stoker", "stoker.grouping": record["grouping"]}
    if record["notes"]:
        tags["stoker.notes"] = "\n".join(record["notes"])
    run = _create_run(client, experiment, f"{name} on {provenance['source']}", tags, now, provenance["seconds"])
    _log(client, run, params, list(_metrics(scores)), now)
    if keeps_data(model):
        log_dataset(client, run.run_id, model)
    return run


def write_tables(model: Model, folder: Path) -> None:
    """Scores, leaderboard, trials, held-out predictions and the training table, as files that MLflow's pages show."""
    for name in ("scores", "leaderboard"):
        rows = [{k: _text(v) if isinstance(v, Mapping) else v for k, v in row.items()} for row in model.record[name]]
        write_table(pd.DataFrame(rows), folder / f"{name}.csv")
    if trials := model.record["trials"]:
        write_table(pd.DataFrame(map(_trial_row, trials)), folder / "trials.csv")
    if keeps_data(model):
        write_table(training_table(model), folder / DATA_FILE)
    if held_out := list(_held_out(model)):
        write_table(pd.concat(held_out, ignore_index=True), folder / "held_out.csv")


def safe_key(text: str) -> str:
    """Part of a key that MLflow accepts. Where characters had to go, a hash keeps different texts apart."""
    safe = re.sub(r"[^\w -]+", "_", text)[:100]
    return text if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def log_family_runs(client: Any, parent: Any, model: Model, now: int) -> None:
    """Log a child of the run `parent` for each row of the leaderboard, and a run for each trial of a tuned study."""
    studies = defaultdict(list)
    for trial in model.record["trials"]:
        studies[trial["family"], trial["study"]].append(trial)
    children = {}
    for row in model.record["leaderboard"]:
        family, target = row["family"], row["target"]
        trials = studies.get((family, target)) or studies.get((family, "all targets"), []) if row["trials"] else []
        metrics = list(_metrics({key: row.get(key) for key in _FAMILY_SCORES}))
        tags = {"stoker.family": family, "stoker.target": target}
        tags |= {f"stoker.{key}": row[key] for key in ("equation", "bands", "note") if row.get(key) not in (None, "")}
        for trial in trials:
            figures = {"trial/loss": trial["value"], "trial/seconds": trial["seconds"]}
            figures |= {f"trial/rmse_{scheme}": rmse for scheme, rmse in trial["rmse"].get(target, {}).items()}
            metrics += _metrics(figures, trial["number"])
        child = _Child(f"{family}: {target}", tags, row["params"] or {}, metrics, sum(t["seconds"] for t in trials))
        children[family, target] = _log_child(client, parent, child, now)

    for (family, study), trials in studies.items():
        if any(trial.get("sampler") for trial in trials):
            whole = _Child(f"{family}: {study}", {}, {}, [], sum(trial["seconds"] for trial in trials))
            above = children.get((family, study)) or _log_child(client, parent, whole, now)
            best = sorted(trials, key=lambda trial: math.inf if trial["value"] is None else trial["value"])
            for trial in sorted(best[:MOST_TRIAL_RUNS], key=lambda trial: trial["number"]):
                _log_child(client, above, _trial_run(trial), now)


class _Child(NamedTuple):
    name: str
    tags: Mapping[str, Any]
    params: Mapping[str, Any]
    metrics: list[tuple[str, float, int]]
    seconds: float
    status: str = "FINISHED"


def _trial_run(trial: Mapping[str, Any]) -> _Child:
    tags = {"family": trial["family"], "study": trial["study"], "trial": trial["number"], "state": trial["state"]}
    tags["sampler"] = trial["sampler"] or "fixed"
    return _Child(
        f"#{trial['number']} {trial['family']}: {trial['study']}",  # MLflow's list cuts the end off a long name.
        {f"stoker.{key}": value for key, value in tags.items()},
        trial["params"],
        list(_metrics(_trial_figures(trial))),
        trial["seconds"],
        _STATUSES[trial["state"]],
    )


def _trial_row(trial: Mapping[str, Any]) -> dict[str, Any]:
    row = {key: trial.get(key) for key in ("family", "study", "number", "state", "sampler")}
    return row | {"params": _text(trial["params"])} | _trial_figures(trial)


def _trial_figures(trial: Mapping[str, Any]) -> dict[str, float | None]:
    """Trials were chosen by these errors, so they are named apart from the training's scores."""
    return {"loss": trial["value"], "seconds": trial["seconds"]} | {
        f"trial_rmse/{safe_key(target)}/{scheme}": rmse
        for target, by_scheme in trial["rmse"].items()
        for scheme, rmse in by_scheme.items()
    }


def _log_child(client: Any, parent: Any, child: _Child, now: int) -> Any:
    tags = {**child.tags, "mlflow.parentRunId": parent.run_id}
    run = _create_run(client, parent.experiment_id, child.name, tags, now, child.seconds)
    _log(client, run, child.params, child.metrics, now)
    client.set_terminated(run.run_id, child.status, end_time=now)
    return run


def _create_run(client: Any, experiment: str, name: str, tags: Mapping[str, Any], end: int, seconds: float) -> Any:
    start = end - round(1000 * seconds)
    return client.create_run(experiment, start, _texts({**tags, "mlflow.user": user()}), name[:250]).info


def _log(client: Any, run: Any, params: Mapping[str, Any], metrics: list[tuple[str, float, int]], now: int) -> None:
    from mlflow.entities import Metric, Param

    measured = [Metric(key, value, now, step) for key, value, step in metrics]
    given = [Param(safe_key(key), text) for key, text in _texts(params).items()]
    client.log_batch(run.run_id, measured, given, synchronous=True)  # The client splits a batch that is too large.


def _metrics(figures: Mapping[str, Any], step: int = 0) -> Iterator[tuple[str, float, int]]:
    for key, value in figures.items():
        if isinstance(value, int | float | np.number) and math.isfinite(value):
            yield key, float(value), step


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Values too long for MLflow are cut. The model's file has them whole."""
    return {key: _text(value)[:_LONGEST_VALUE] for key, value in values.items()}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def _held_out(model: Model) -> Iterator[pd.DataFrame]:
    evidence = model.evidence
    names = np.array(evidence.names, dtype=object)
    for scheme, held in evidence.held_out.items():
        for t, target in enumerate(model.targets):
            scored = ~np.isnan(held["value"][:, t] + evidence.y[held["row"], t])
            rows = held["row"][scored]
            columns = {"target": target.label, "scheme": scheme, "row": evidence.rows[rows], "sample": names[rows]}
            columns |= {"fold": held["fold"][scored] + 1, "measured": evidence.y[rows, t]}
            columns |= {name: held[key][scored, t] for key, name in _PREDICTED.items()}
            yield pd.DataFrame(columns)
