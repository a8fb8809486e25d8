"""What every worker does, wherever it is: hold the data, and run jobs on it.

A new process imports this module while its parent waits, so anything heavy is imported later.
"""

import pkgutil
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from stoker.declare.family import Family

if TYPE_CHECKING:
    from stoker.search.problem import Problem

Job = tuple[Callable[..., Any], tuple[Any, ...]]
"""A method of `Problem`, and its arguments, of which the first is a `Candidate`."""
Outcome = tuple[Any, float]
"""A job's result, or its error as text; and its seconds."""


@dataclass(frozen=True)
class Fitter:
    problem: "Problem"

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        import sklearn

        for job in jobs:
            portable(family_of(job))  # Importing an estimator may load a thread pool, which must be limited too.
        with _CALM.held(), sklearn.config_context(assume_finite=True):
            return [self._run(*job) for job in jobs]

    def __call__(self, jobs: bytes) -> bytes:
        """`run` for another process. Only bytes travel, so nothing on the way needs Stoker or the plugin."""
        return cloudpickle.dumps(self.run(cloudpickle.loads(jobs)))

    def _run(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Outcome:
        start = time.perf_counter()
        try:
            result = method(self.problem, *arguments)
        except (Exception, SystemExit) as error:
            result = f"{type(error).__name__}: {error}"
        return result, time.perf_counter() - start


def family_of(job: Job) -> Family:
    return job[1][0].family


def portable(family: Family) -> Family:
    """The family without its search, and with its class in place of a name.

    A worker that lacks the class then fails on receiving the job, and that is not mistaken for a failed trial.
    """
    estimator = family.estimator
    with suppress(Exception, SystemExit):  # One that cannot be imported even here does fail its trials.
        estimator = pkgutil.resolve_name(estimator) if isinstance(estimator, str) else estimator
    return replace(family, estimator=estimator, space={}, starts=(), trials=1, unsuited=None)


def pack(jobs: Sequence[Job]) -> bytes:
    """Jobs as a `Fitter` in another process takes them."""
    families = {family.name: family for family in map(family_of, jobs)}
    families = {name: portable(family) for name, family in families.items()}
    return cloudpickle.dumps(
        [(method, (replace(first, family=families[first.family.name]), *rest)) for method, (first, *rest) in jobs]
    )


class _Calm:
    """One BLAS thread, and no warnings: a candidate is judged by its held-out error.

    Both belong to the whole process, and a Dask worker runs jobs in threads, so the last to leave restores them.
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


_CALM = _Calm()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()
