"""What every worker does, wherever it is: hold the data, and run jobs on it."""

import pkgutil
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from stoker.declare.family import Family
from stoker.tuning.own_process import tune_own_process

if TYPE_CHECKING:
    from stoker.tuning.problem import Problem

Job = tuple[Callable[..., Any], tuple[Any, ...]]
"""A method of `Problem`, and its arguments, of which the first is a `Candidate`."""
Outcome = tuple[Any, float]
"""A job's result, or its error as text; and its seconds."""


@dataclass(frozen=True)
class Fitter:
    problem: "Problem"

    def run(self, job: Job) -> Outcome:
        import sklearn  # Not at the top, so that workers can be started before it is loaded.

        method, arguments = portable_job(job)  # Importing an estimator may load a thread pool, to be limited too.
        start = time.perf_counter()
        with _FIT_LIMITS.held(), sklearn.config_context(assume_finite=True):
            try:
                result = method(self.problem, *arguments)
            except (Exception, SystemExit) as error:
                result = f"{type(error).__name__}: {error}"
        return result, time.perf_counter() - start

    def __call__(self, job: bytes) -> bytes:
        """`run` on pickled values. Only bytes travel, so a cluster's scheduler needs neither Stoker nor the plugin."""
        tune_own_process()
        return cloudpickle.dumps(self.run(cloudpickle.loads(job)))


def portable(family: Family) -> Family:
    """The family without its search, and with its class in place of a name.

    A worker that lacks the class then fails on receiving the job, and that is not mistaken for a failed trial.
    """
    estimator = family.estimator
    with suppress(Exception, SystemExit):  # One that cannot be imported even here does fail its trials.
        estimator = pkgutil.resolve_name(estimator) if isinstance(estimator, str) else estimator
    return replace(family, estimator=estimator, space={}, starts=(), trials=1, tuned_trials=1, unsuited=None)


def portable_job(job: Job) -> Job:
    method, (candidate, *rest) = job
    return method, (replace(candidate, family=portable(candidate.family)), *rest)


class _FitLimits:
    """One BLAS thread, and no warnings: a candidate is judged by its held-out error.

    Both belong to the whole process, and a Dask worker runs jobs in threads, so the last job to end restores them.
    """

    def __init__(self) -> None:
        self._lock, self._undo, self._inside = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            limit = _thread_pools(len(sys.modules)).limit(limits=1)  # OpenMP's is for each thread.
            if not self._inside:
                self._undo.enter_context(limit)
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if not self._inside:
                    self._undo.close()


_FIT_LIMITS = _FitLimits()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()
