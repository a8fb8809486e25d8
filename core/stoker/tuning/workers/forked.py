"""Workers that are copies of the command's own process, so they start at once, with its libraries and its data."""

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pickle import PicklingError
from typing import Any

import cloudpickle

from stoker.tuning import own_process
from stoker.tuning.workers.fitter import Fitter, Job, Outcome, portable_job


class WorkerDied(Exception):
    """A worker ended before it had answered."""


def can_fork() -> bool:
    """A copy has only the thread that made it, so a lock that another thread held would stay locked in it.

    Windows cannot fork, and the system libraries of macOS run threads of their own.
    """
    return own_process.is_command and sys.platform == "linux" and threading.active_count() == 1


class ForkedWorkers:
    """Each has one job at a time and a pipe of its own, so it can be killed at any moment. joblib's do not fork."""

    def __init__(self, count: int, fitter: Fitter, set_up: Callable[[], None]) -> None:
        self._processes: dict[Connection, Any] = {}
        for _ in range(count):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(target=_work, args=(theirs, fitter, set_up))
            process.start()
            theirs.close()
            self._processes[ours] = process

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe, process in self._processes.items():
            process.join()
            pipe.close()

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Yields the outcomes in the jobs' order. Raises `PicklingError` if a job or its outcome cannot travel."""
        waiting, idle, turn = enumerate(jobs), list(self._processes), 0
        busy: dict[Any, int] = {}
        answers: dict[int, bytes] = {}
        while True:
            while idle and (numbered := next(waiting, None)):
                busy[pipe := idle.pop()] = numbered[0]
                _through(pipe.send_bytes, _packed(portable_job(numbered[1])))
            if not busy and not answers:
                return
            # An outcome is handed over only when no worker is waiting for its next job.
            ready: list[Any] = wait(list(busy), timeout=0 if turn in answers else None)
            for pipe in ready:
                answers[busy.pop(pipe)] = _through(pipe.recv_bytes)
            idle += ready
            if not ready:
                if isinstance(outcome := cloudpickle.loads(answers.pop(turn)), PicklingError):
                    raise outcome
                turn += 1
                yield outcome


def _through(use_pipe: Callable[..., Any], *message: bytes) -> Any:
    try:
        return use_pipe(*message)
    except (EOFError, OSError) as error:
        raise WorkerDied from error


def _packed(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except Exception as error:
        raise PicklingError(error) from error


def _work(pipe: Connection, fitter: Fitter, set_up: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this process.
    gc.freeze()  # Searching the inherited objects would copy the memory that they share with the parent.
    set_up()
    with suppress(EOFError, OSError):
        while True:
            job = pipe.recv_bytes()
            try:
                answer = fitter(job)
            except Exception as error:  # An estimator's own errors are outcomes, so this one is from pickling.
                answer = cloudpickle.dumps(PicklingError(str(error)))
            pipe.send_bytes(answer)
