"""The other workers on this machine: a process each, for the length of one training."""

import gc
import signal
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Self

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from stoker.declare.family import Family
from stoker.search.workers.dispatch import Lane, WorkerLostError
from stoker.search.workers.fitter import Fitter, Job, Outcome, pack, portable

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}
_IDLE_SECONDS = 60
"""After this a worker exits, so that a killed training leaves none behind. The next job starts it again."""

_held = b""


class Processes:
    """Each has an executor of its own, since one death breaks a whole executor."""

    def __init__(self, count: int, fitter: Fitter, families: Sequence[Family], start: float) -> None:
        self._count, self._fitter, self._families, self._start = count, fitter, families, start
        self._executors: list[ProcessPoolExecutor] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for executor in self._executors:
            executor.shutdown(kill_workers=True)

    def new_lanes(self) -> list[Lane]:
        if self._executors or time.monotonic() < self._start:
            return []
        data = cloudpickle.dumps(self._fitter)
        families = [portable(family) for family in self._families]
        lanes = []
        for _ in range(self._count):
            executor = ProcessPoolExecutor(
                1, timeout=_IDLE_SECONDS, initializer=_hold, initargs=(data,), env=_ONE_THREAD
            )
            self._executors.append(executor)
            ready = partial(_ask, executor, _prepare, lambda: cloudpickle.dumps(families))
            lanes += [Lane(partial(_run_in, executor), ready, spare) for spare in (False, True)]
        return lanes


def _run_in(executor: ProcessPoolExecutor, jobs: Sequence[Job]) -> list[Outcome]:
    return _ask(executor, _run, partial(pack, jobs))


def _ask(executor: ProcessPoolExecutor, function: Callable[[bytes], bytes], message: Callable[[], bytes]) -> Any:
    try:
        return cloudpickle.loads(executor.submit(function, message()).result())
    except TerminatedWorkerError as error:
        raise WorkerLostError(
            "A worker process died: memory ran out, it was killed, or an estimator crashed. The search goes on "
            "without it, to the same model. If it stops altogether, the same command resumes; try fewer --workers."
        ) from error
    except Exception as error:
        raise WorkerLostError(
            f"Another process cannot take on this work ({type(error).__name__}: {error}), so the search goes on "
            "without it, to the same model. Define estimators at the top level of a module."
        ) from error


def _hold(data: bytes) -> None:
    global _held
    _held = data
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent stops the others.


@cache
def _fitter() -> Fitter:
    return cloudpickle.loads(_held)


def _prepare(families: bytes) -> bytes:
    """Import all that jobs need, so that none waits for it."""
    gc.disable()
    cloudpickle.loads(families)
    outcomes = _fitter()(pack([]))
    gc.freeze()  # loky collects every second, and would search all of those modules each time.
    gc.enable()
    return outcomes


def _run(jobs: bytes) -> bytes:
    return _fitter()(jobs)
