"""Workers on this machine's cores, through joblib."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pickle import PicklingError
from typing import Any

import joblib
from joblib.externals.loky.process_executor import BrokenProcessPool, TerminatedWorkerError

from stoker.runtime import StokerError
from stoker.tuning.code import last_edit
from stoker.tuning.own_process import set_up_worker
from stoker.tuning.workers.fitter import Fitter, Job, Outcome, portable_job
from stoker.tuning.workers.forked import ForkedBackend

_MOST_DEATHS = 2
_STARTING = threading.Lock()
"""Held while processes start: joblib deadlocks if one thread replaces them while another is using them."""


def start_processes(count: int) -> threading.Thread:
    """Start worker processes, which joblib keeps for later calls. The returned thread ends when they are ready."""

    def start() -> None:
        with suppress(Exception):  # The search meets the same fault, and reports it.
            list(_parallel(count, last_edit())(joblib.delayed(_import_libraries)() for _ in range(count)))
        _STARTING.release()

    _STARTING.acquire()
    (thread := threading.Thread(target=start)).start()
    return thread


class LocalWorkers:
    """With `seconds_alone`, jobs run in this process for that long, and then until the workers have started."""

    def __init__(
        self, count: int, fitter: Fitter, seconds_alone: float | None, tell: Callable[[str], None], fork: bool = False
    ) -> None:
        self._count, self._fitter, self._seconds_alone, self._tell = count, fitter, seconds_alone, tell
        self._forked = ForkedBackend(count, fitter) if fork else None
        self._starting = None if seconds_alone or fork else start_processes(count)
        self._outcomes: Any = None
        self._can_send, self._deaths, self._edited = True, 0, last_edit()

    def close(self) -> None:
        if self._outcomes is not None:  # An error left jobs running. Told of it, joblib stops them without a warning.
            with suppress(InterruptedError):
                self._outcomes.throw(InterruptedError())
        self._end_forked()
        if self._starting:
            self._starting.join()

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        jobs = iter(jobs)
        for job in jobs:
            if self._works_alone():
                outcome = self._fitter.run(job)
                self._seconds_alone = self._seconds_alone and self._seconds_alone - outcome[1]
                yield outcome
            else:
                yield from self._run_elsewhere(chain([job], jobs))

    def _works_alone(self) -> bool:
        if self._seconds_alone is None or not self._can_send:
            return not self._can_send
        if self._seconds_alone <= 0 and not self._starting:
            self._starting = start_processes(self._count)
        return not self._starting or self._starting.is_alive()

    def _run_elsewhere(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        unfinished: deque[Job] = deque()

        def send(job: Job) -> Any:
            unfinished.append(job)
            return joblib.delayed((self._forked or self._fitter).run)(portable_job(job))

        try:
            with _STARTING:
                self._outcomes = _parallel(self._count, self._edited, self._forked)(map(send, jobs))
            for outcome in self._outcomes:
                unfinished.popleft()
                yield outcome
        except TerminatedWorkerError as error:
            self._end_forked()  # The search has threads by now, so the new workers are not forked.
            self._report_death(error)
        except (BrokenProcessPool, PicklingError) as error:
            self._can_send = False
            self._tell(
                f"The search goes on in one process, as its work cannot be sent to others ({error}). "
                "Define estimators at the top level of a module."
            )
        self._outcomes = None
        yield from self.run(chain(unfinished, jobs))

    def _end_forked(self) -> None:
        if self._forked:
            self._forked.pool.shutdown(kill_workers=True)
        self._forked = None

    def _report_death(self, error: TerminatedWorkerError) -> None:
        self._deaths += 1
        cause = "memory ran out, it was killed, or an estimator crashed"
        if self._deaths >= _MOST_DEATHS:
            raise StokerError(
                f"A worker process died again: {cause}. Use fewer --workers, or leave out a family. "
                "The same command resumes from the trials that have finished."
            ) from error
        self._tell(f"A worker process died: {cause}. The search resumes with new workers.")


def _parallel(count: int, edited: int, backend: ForkedBackend | None = None) -> Any:
    # joblib reuses its processes only while `initargs` stay the same, so none keeps code that has been edited since.
    setup = {"initializer": set_up_worker, "initargs": (os.getpid(), edited)}
    with joblib.parallel_config("loky", inner_max_num_threads=1, **setup):
        # joblib's own batches are sized by the jobs before, and a cheap family is often followed by a costly one.
        return joblib.Parallel(count, backend, return_as="generator", batch_size=1, pre_dispatch="2*n_jobs")


def _import_libraries() -> None:
    for module in ("stoker.tuning.problem", "stoker.families.base"):
        import_module(module)
