"""`stoker serve` beside `mlflow models serve`, loaded by wrk.

MLflow serves either the same registered model or, for 100,000 rows, one 300-tree scikit-learn forest that was fitted
to the same rows and targets. The forest's reply holds bare values; Stoker's also holds intervals, flags and notes.
Both servers run as they are installed, with one worker.
"""

import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from timing import STOKER, Comparison, best_time, show

import stoker
import stoker_registry

PEER = "mlflow models serve"
SECONDS = 3
BULK_ROWS = 100_000
_JSON, _CSV = "application/json", "text/csv"


def inputs(model: stoker.Model, rows: int) -> pd.DataFrame:
    data = stoker.example(model.process, min(rows, 2000), seed=1)
    data = (
        data[[column.header for column in model.inputs]] if model.inputs else data.iloc[:, -len(model.spectrum.axis) :]
    )
    data = data.rename(columns={column.header: column.name for column in model.inputs})
    return pd.concat([data] * -(-rows // len(data)), ignore_index=True).head(rows)


@contextmanager
def running(*command: object) -> Iterator[str]:
    """A server on a free loopback port, stopped with all its children."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"}
    arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, env=environment, start_new_session=True, **quiet) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{arguments} did not start")
                time.sleep(0.2)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def mlflow_serving(logged: Path) -> AbstractContextManager[str]:
    return running(STOKER.with_name("mlflow"), "models", "serve", "-m", logged, "--env-manager", "local")


def _answers(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    return False


def start_load(url: str, body: object, connections: int, script: Path, seconds: int = SECONDS) -> subprocess.Popen[str]:
    script.write_text(
        f'wrk.method="POST"\nwrk.headers["Content-Type"]="application/json"\nwrk.body=[==[{json.dumps(body)}]==]'
    )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script, url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def outcome(load: subprocess.Popen[str]) -> tuple[float, int, int]:
    """Requests a second, how many there were, and how many failed."""
    text = load.communicate()[0]
    failures = re.findall(r"\d+", " ".join(re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", text)))
    rate, count = re.search(r"Requests/sec:\s+([\d.]+)", text), re.search(r"(\d+) requests in", text)
    return float(rate[1]), int(count[1]), sum(map(int, failures))


def post(url: str, body: bytes, kind: str = _JSON) -> httpx2.Response:
    return httpx2.post(
        url, content=body, headers={"Content-Type": kind}, timeout=300, trust_env=False
    ).raise_for_status()


def compare(model: stoker.Model, ours: str, theirs: str, batches: list[int], script: Path) -> Iterator[Comparison]:
    row = inputs(model, 10).to_dict("records")[0]
    calls = ((f"{ours}/predict", row), (theirs, {"dataframe_records": [row]}))
    first, second = (post(url, json.dumps(body).encode()).json() for url, body in calls)
    name = model.targets[0].name
    assert abs(first["prediction"][name] - second["predictions"][0][name]) < 1e-9

    for connections in (1, 16):
        (rate, _, failed), (peer_rate, _, peer_failed) = (
            outcome(start_load(*call, connections, script)) for call in calls
        )
        assert not failed and not peer_failed
        job = f"Serve {model.process}, one row a request, {connections} connection{'s' * (connections > 1)}"
        yield Comparison(job, 1 / rate, PEER, 1 / peer_rate, f"{rate:.0f} against {peer_rate:.0f} requests a second")
    for rows in batches:
        records = inputs(model, rows).to_json(orient="records")
        bodies = ((f"{ours}/batch", f'{{"rows": {records}}}'), (theirs, f'{{"dataframe_records": {records}}}'))
        repeats = 3 if rows <= 1000 else 1
        seconds, peer = (best_time(lambda u=url, b=body: post(u, b.encode()), repeats) for url, body in bodies)
        yield Comparison(f"Serve {model.process}, {rows:,} rows in a request", seconds, PEER, peer)


def against_forest(model: stoker.Model, ours: str, logged: Path) -> Iterator[Comparison]:
    import mlflow.sklearn

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    frame, y = inputs(model, BULK_ROWS), SimpleImputer().fit_transform(model.evidence.y).squeeze()
    forest = RandomForestRegressor(300, random_state=0).fit(pd.DataFrame(model.evidence.x, columns=list(frame)), y)
    mlflow.sklearn.save_model(forest, logged, serialization_format="cloudpickle", pip_requirements=["scikit-learn"])
    records, table = frame.to_json(orient="records"), frame.to_csv(index=False).encode()
    targets = f"{len(model.targets)} target{'s' * (len(model.targets) > 1)}"
    with mlflow_serving(logged) as theirs:
        theirs += "/invocations"
        calls = {
            "JSON": (
                partial(post, f"{ours}/batch", f'{{"rows": {records}}}'.encode()),
                partial(post, theirs, f'{{"dataframe_records": {records}}}'.encode()),
            ),
            "CSV": (partial(post, f"{ours}/file?format=csv", table, _CSV), partial(post, theirs, table, _CSV)),
        }
        for kind, pair in calls.items():
            seconds, peer = (best_time(call, 2) for call in pair)
            job = f"Serve the default blend, {targets}, {BULK_ROWS:,} rows as {kind}"
            yield Comparison(job, seconds, f"{PEER}, a forest", peer, f"trained on {len(y)} simulated rows")


def promote_under_load(model: stoker.Model, url: str, script: Path) -> Comparison:
    reference, row = stoker_registry.register(model, model.process), inputs(model, 10).to_dict("records")[0]
    load = start_load(f"{url}/predict", row, 16, script, 2 * SECONDS)
    time.sleep(1)
    stoker_registry.promote(reference, force=True, reason="a benchmark")
    start = time.perf_counter()
    while post(f"{url}/predict", json.dumps(row).encode()).json()["version"] != "2":
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    assert load.poll() is None, "the load ended before the version changed"
    _, count, failed = outcome(load)
    return Comparison("Follow a promotion under load", seconds, remark=f"{failed} of {count:,} requests failed")


def run() -> list[Comparison]:
    comparisons, earlier = [], dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        try:
            os.environ.pop("MLFLOW_TRACKING_URI", None)
            for process, batches in (("torrefaction", [1000, 10_000]), ("pellet_nir", [100, 1000])):
                home, script = Path(folder, process), Path(folder, "load.lua")
                os.environ["STOKER_HOME"] = str(home)
                model = stoker.train(process, stoker.example(process)).model
                stoker_registry.promote(model.reference, force=True, reason="a benchmark")
                logged = next(home.glob("artifacts/*/*/artifacts/model"))
                with running(STOKER, "serve", f"{process}@production") as ours, mlflow_serving(logged) as theirs:
                    ours += f"/models/{process}"
                    comparisons += compare(model, ours, f"{theirs}/invocations", batches, script)
                    if process == "torrefaction":
                        comparisons += against_forest(model, ours, Path(folder, "forest"))
                        comparisons.append(promote_under_load(model, ours, script))
            model = stoker.train(
                "torrefaction", stoker.example("torrefaction"), targets="mass_yield", register=False
            ).model
            model.save(path := Path(folder, "single.stoker"))
            with running(STOKER, "serve", path) as ours:
                comparisons += against_forest(model, f"{ours}/models/single", Path(folder, "single"))
        finally:
            os.environ.clear()
            os.environ.update(earlier)
    return comparisons


if __name__ == "__main__":
    show(run())
