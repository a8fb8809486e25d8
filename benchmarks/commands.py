"""Commands from a cold start: a small training beside its imports, and a registered model beside a file.

All data is simulated. Each command has every core. The MLflow server runs on this machine, on SQLite.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
from timing import STOKER, Comparison, command, show

import stoker

IMPORTS = "import mlflow, optuna, sklearn"
ONE_TARGET = ("--target", "mass_yield")


def run(large: bool = False) -> list[Comparison]:
    """With `large`, 20,000 rows are trained on too, which takes minutes."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, own, clear=True):
        folder = Path(name)
        os.environ |= {"STOKER_HOME": str(folder / "workspace"), "MLFLOW_DISABLE_TELEMETRY": "true"}
        return [*starting(), *small_training(folder), *using(folder), *longer_jobs(folder, large)]


def starting() -> Iterator[Comparison]:
    peer = "`import sklearn`", command(sys.executable, "-c", "import sklearn")[0]
    yield timed("`stoker --help`", peer, STOKER, "--help")
    yield timed("`import stoker`", peer, sys.executable, "-c", "import stoker")


def small_training(folder: Path) -> Iterator[Comparison]:
    peer = f"`{IMPORTS}`", command(sys.executable, "-c", IMPORTS)[0]
    train = STOKER, "train", "torrefaction", runs(folder, 40)
    job = "`stoker train`, the default, 40 rows"
    yield timed(f"{job}, one target, new workspace", peer, *train, *ONE_TARGET, repeats=1)
    yield timed(f"{job}, one target", peer, *train, *ONE_TARGET, repeats=2)
    yield timed(f"{job}, six targets", peer, *train, repeats=1)


def using(folder: Path) -> Iterator[Comparison]:
    """On the model of six targets that `small_training` registered last."""
    rows, file = runs(folder, 40), folder / "model.stoker"
    stoker.load("torrefaction").save(file)
    peer = "`stoker predict FILE.stoker`", command(STOKER, "predict", file, rows, repeats=5)[0]

    def in_registry(place: str) -> Iterator[Comparison]:
        command(STOKER, "register", file, "--name", "plant", repeats=1)
        command(STOKER, "promote", "plant", repeats=1)
        yield timed(f"`stoker predict NAME@production`, {place}", peer, STOKER, "predict", "plant@production", rows)
        yield timed(f"`stoker models`, {place}", peer, STOKER, "models")

    yield from in_registry("workspace")
    with server(folder) as address, patch.dict(os.environ, MLFLOW_TRACKING_URI=address):
        yield from in_registry("server")


def longer_jobs(folder: Path, large: bool) -> Iterator[Comparison]:
    for rows in (200, 2000, 20_000) if large else (200, 2000):
        job = f"`stoker train`, the default, {rows:,} rows, one target"
        yield timed(job, None, STOKER, "train", "torrefaction", runs(folder, rows), *ONE_TARGET, repeats=1)
    with patch.dict(os.environ, STOKER_HOME=str(folder / "demo")):
        yield timed("`stoker demo`", None, STOKER, "demo", "-o", folder / "tour", repeats=1)


def timed(job: str, peer: tuple[str, float] | None, *arguments: object, repeats: int = 5) -> Comparison:
    seconds, megabytes = command(*arguments, repeats=repeats)
    if peer is None:
        return Comparison(job, seconds, megabytes=megabytes)
    return Comparison(job, seconds, *peer, f"{seconds / peer[1]:.2f} times as long", megabytes)


def runs(folder: Path, rows: int) -> Path:
    stoker.example("torrefaction", rows, seed=11).to_csv(file := folder / f"{rows}.csv", index=False)
    return file


@contextmanager
def server(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    arguments = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    arguments += ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--artifacts-destination", f"{folder}/files"]
    quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    process = psutil.Popen(arguments, env=quiet, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=30):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.wait()


if __name__ == "__main__":
    show(run(large="--large" in sys.argv))
