"""Two workers against one, on the command line, in Python and on a Dask cluster.

The task is the published torrefaction table in ../shared/data; without it, a simulated one of that size. Each training
has all its targets and the default families. A command starts cold, and registers in a workspace that exists.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from timing import STOKER, Comparison, show

import stoker

TASK = Path(__file__).resolve().parents[2] / "shared" / "data" / "tasks" / "torrefaction-su.csv"


def run(large: bool = False) -> list[Comparison]:
    """With `large`, Python and Dask are timed too, which takes minutes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, kind = (TASK, "published") if TASK.exists() else (_simulate(folder), "simulated")
        job = f"Torrefaction, {kind} data"
        _train(folder, data, "--family", "ridge", "--target", "hhv", "--trials", "1")
        (one, scores), (two, two_scores) = (_train(folder, data, "--workers", count) for count in "12")
        found = [Comparison(f"{job}: `stoker train`, two workers", two, "One worker", one)]
        dask_scores = scores
        if large:
            alone, first, again = (_in_python(data, count) for count in (1, 2, 2))
            with _cluster(folder) as address:
                dask, dask_scores = _train(folder, data, "--scheduler", address)
            found += [
                Comparison(f"{job}: `stoker.train`, two new workers", first, "One worker", alone, "not registered"),
                Comparison(f"{job}: `stoker.train`, the same two again", again, "One worker", alone, "not registered"),
                Comparison(f"{job}: `stoker train`, two Dask workers on loopback", dask, "One worker", one),
            ]
    if not scores == two_scores == dask_scores:
        raise RuntimeError("The number of workers changed the scores.")
    return found


def _in_python(data: Path, workers: int) -> float:
    train = stoker.train  # Its imports are not the workers' cost.
    start = time.perf_counter()
    train("torrefaction", data, workers=workers, register=False)
    return time.perf_counter() - start


def _simulate(folder: Path) -> Path:
    stoker.example("torrefaction", 500, seed=11).to_csv(folder / "runs.csv", index=False)
    return folder / "runs.csv"


def _train(folder: Path, data: Path, *options: str) -> tuple[float, list]:
    """The command's seconds, and its scores."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    command = [STOKER, "train", "torrefaction", str(data), "--json", *options]
    start = time.perf_counter()
    done = subprocess.run(
        command, env=environment | {"STOKER_HOME": str(folder / "workspace")}, capture_output=True, text=True
    )
    wall = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    return wall, json.loads(done.stdout)["scores"]


@contextmanager
def _cluster(folder: Path) -> Iterator[str]:
    """Two workers that have run Stoker before, as a team's have."""
    from distributed import Client

    file = str(folder / "scheduler.json")
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        for program in (["scheduler", "--port", "0"], worker, worker):
            options = ["--scheduler-file", file, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
            started = subprocess.Popen([sys.executable, "-m", "dask", *program, *options], stderr=subprocess.DEVNULL)
            stack.callback(started.wait)
            stack.callback(started.kill)
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            client.run(exec, "import stoker.tuning.problem, stoker.families.base")
            address = client.scheduler.address
        yield address


if __name__ == "__main__":
    show(run(large="--large" in sys.argv))
