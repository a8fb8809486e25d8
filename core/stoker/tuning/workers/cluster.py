"""Workers on a Dask cluster.

Before the search, Stoker stops if no scheduler answers in 5 s or no worker in 10 s, or if a worker lacks a plugin or
has another Stoker or another minor version of Python. Another NumPy, SciPy or scikit-learn only gets a note. During the
search, Dask repeats a dead worker's fits. Stoker stops if no worker is left for two minutes, if one fit kills several
workers, or if the scheduler dies. An address with a user, a password or a query is refused.
"""

import math
import operator
import pickle
import platform
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import islice
from typing import Any, Self

import cloudpickle

from stoker.declare.family import Family
from stoker.read.optional import require
from stoker.runtime import StokerError
from stoker.tuning.logs import muted
from stoker.tuning.workers.fitter import Fitter, Job, Outcome, portable, portable_job

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 10.0
NO_WORKER_SECONDS = 120.0
_POLL_SECONDS = 3.0
_JOBS_A_THREAD = 4
_ADDRESS = re.compile(r"(?:[a-z]+://)?(?:[\w.-]+|\[[\da-f:.]+\]):\d{1,5}/?", re.IGNORECASE)
_LIBRARIES = ("stoker", "numpy", "scipy", "scikit-learn")
_RESUME = "The same command then resumes."


class Cluster:
    def __init__(self, client: Any, address: str, fitter: Fitter) -> None:
        self._client, self._address = client, address
        self._count, self._counted_at = 0, -math.inf
        # As a task, the data outlives every worker; scattered data dies with the last one that holds it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._fitter = client.submit(pickle.loads, cloudpickle.dumps(fitter), pure=False)

    @classmethod
    @contextmanager
    def open(
        cls, address: str, fitter: Fitter, families: Sequence[Family], tell: Callable[[str], None]
    ) -> Iterator[Self]:
        """Connect, and refuse a cluster that has no workers or lacks a package."""
        # Dask would log, with tracebacks, the faults that `_faults` explains.
        with muted("distributed.client"), muted("distributed.batched"), _connect(address := address.strip()) as client:
            # When its scheduler dies, the client's own loop would print tracebacks too.
            client.loop.asyncio_loop.set_exception_handler(lambda *_: None)
            try:
                client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
            except TimeoutError as error:
                raise StokerError(
                    f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address} "
                    "--nworkers CORES --nthreads 1"
                ) from error
            _check_workers(client, families, tell)
            yield cls(client, address, fitter)

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        # joblib's Dask backend would lose the data with the workers, and wait for ever once none is left.
        jobs, sent = iter(jobs), deque[Any]()
        while True:
            with self._faults():
                room = _JOBS_A_THREAD * max(self._threads(), 1) - len(sent)
                if packed := [cloudpickle.dumps(portable_job(job)) for job in islice(jobs, max(room, 0))]:
                    sent += self._client.map(operator.call, [self._fitter] * len(packed), packed, pure=False)
                if not sent:
                    return
                result = self._result_of(sent.popleft())
            if result is None:
                raise StokerError(
                    f"The Dask cluster at {self._address} has lost all its workers. Start some. {_RESUME}"
                )
            yield cloudpickle.loads(result)

    def _threads(self) -> int:
        """Workers come and go, so they are counted every few seconds."""
        if time.monotonic() > self._counted_at + _POLL_SECONDS:
            self._count, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return self._count

    def _result_of(self, future: Any) -> bytes | None:
        """None once the cluster has been without workers for too long."""
        last_seen = time.monotonic()
        while time.monotonic() < last_seen + NO_WORKER_SECONDS:
            with suppress(TimeoutError):
                return future.result(timeout=_POLL_SECONDS)
            last_seen = time.monotonic() if self._threads() else last_seen
        return None

    @contextmanager
    def _faults(self) -> Iterator[None]:
        """An estimator's own errors come back as outcomes, so any other is the cluster's."""
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise StokerError(
                f"One fit killed several workers of {self._address}, most likely because memory ran out. Raise their "
                f"--memory-limit, or leave out that family. {_RESUME}"
            ) from error
        except (Exception, CancelledError) as error:
            if self._client.status != "running" or isinstance(error, CancelledError | OSError):
                cause = f"The Dask scheduler at {self._address} has stopped answering. Start it again."
            else:
                cause = (
                    f"A worker of {self._address} could not run a fit ({type(error).__name__}: {error}). "
                    "Install Stoker and its plugins on every worker."
                )
            raise StokerError(f"{cause} {_RESUME}") from error


def _connect(address: str) -> Any:
    if not _ADDRESS.fullmatch(address):
        # It is not repeated, nor handed to Dask, as it may hold a password.
        raise StokerError(
            "--scheduler must be an address like tcp://HOST:8786, with no user or password. A secured cluster has a "
            "tls:// address, and its certificates in Dask's configuration."
        )
    distributed = require("distributed", "dask")
    try:
        with warnings.catch_warnings(action="ignore"):  # Of other versions, which `_check_workers` reports.
            return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="stoker")
    except OSError as error:
        raise StokerError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or leave out --scheduler."
        ) from error
    except Exception as error:
        raise StokerError(f"Cannot connect to {address}: {error}. Check the address and Dask's settings.") from error


def _check_workers(client: Any, families: Sequence[Family], tell: Callable[[str], None]) -> None:
    # A nested function is pickled with its code, so it runs on a worker that lacks Stoker.
    def inspect_worker(needs: dict[str, bytes], packages: Sequence[str]) -> str | dict[str, str]:
        for name, pickled in needs.items():
            try:
                pickle.loads(pickled)
            except Exception as error:
                return f"{name} ({type(error).__name__}: {error})"
        return {package: version(package) for package in packages}

    needs = {"Stoker": cloudpickle.dumps(Fitter)}
    for family in families:
        try:
            needs[f"the family {family.name}"] = cloudpickle.dumps(portable(family))
        except Exception as error:
            raise StokerError(
                f"The family {family.name} cannot be sent to a cluster ({error}). Install it as a plugin."
            ) from error
    python = platform.python_version().rpartition(".")[0]
    for worker, found in client.run(platform.python_version).items():
        if not found.startswith(f"{python}."):
            raise StokerError(f"The Dask worker {worker} runs Python {found}. Start it with Python {python}, as here.")
    ours = {package: version(package) for package in _LIBRARIES}
    differences: dict[str, None] = {}
    for worker, found in client.run(inspect_worker, needs, _LIBRARIES).items():
        if isinstance(found, str):
            raise StokerError(f"The Dask worker {worker} lacks {found}. Install it there, and restart the worker.")
        if found["stoker"] != ours["stoker"]:
            raise StokerError(
                f"The Dask worker {worker} has Stoker {found['stoker']}. Install {ours['stoker']} there, as here."
            )
        differences |= {f"{name} {found[name]} (here {ours[name]})": None for name in ours if found[name] != ours[name]}
    if differences:
        tell(f"The cluster has {', '.join(differences)}, so its model may differ slightly from one trained here.")
