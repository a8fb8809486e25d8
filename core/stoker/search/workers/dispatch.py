"""Handing jobs to whichever worker is free, and their outcomes back in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Self

from stoker.search.workers.fitter import Job, Outcome, family_of

_BATCH_SECONDS = 0.05
_MOST_QUEUED_SECONDS = 0.4

Run = Callable[[Sequence[Job]], list[Outcome]]


class WorkerLostError(Exception):
    """A worker is gone, and the others can do its jobs. The message is for the user."""


@dataclass(frozen=True)
class Lane:
    """A way to have one batch at a time run elsewhere."""

    run: Run
    wait_until_ready: Callable[[], object] = lambda: None
    spare: bool = False
    """It queues short jobs behind another lane's, so that their worker does not idle while results travel."""


class Dispatcher:
    """The caller's thread runs jobs with `own`, and each lane has a thread that takes them as it comes free."""

    def __init__(self, own: Run, new_lanes: Callable[[], Iterable[Lane]], tell: Callable[[str], None]) -> None:
        self._own, self._new_lanes, self._tell = own, new_lanes, tell
        self._changed = threading.Condition()
        self._jobs: Iterator[Job] = iter(())
        self._ahead: deque[Job] = deque()
        self._taken: deque[tuple[list[Job], Future[list[Outcome]]]] = deque()
        self._seconds: dict[tuple[Any, str], float] = {}
        self._losses: deque[str] = deque()
        self._told: set[str] = set()
        self._lanes, self._closed = 1, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        with self._changed:
            self._jobs = iter(jobs)
            self._changed.notify_all()
        while True:
            for lane in self._new_lanes():
                threading.Thread(target=self._serve, args=(lane,), daemon=True).start()
            self._tell_losses()
            with self._changed:
                mine = None if self._taken and self._taken[0][1].done() else self._take()
                if not self._taken:
                    return
            if mine:
                mine[1].set_result(self._timed(self._own, mine[0]))
                continue
            batch, future = self._taken.popleft()
            if isinstance(future.exception(), WorkerLostError):
                self._tell_losses()
                yield from self._own(batch)
            else:
                yield from future.result()

    def _serve(self, lane: Lane) -> None:
        taken = None
        try:
            lane.wait_until_ready()
            with self._changed:
                self._lanes += 1
            while taken := self._wait_for_jobs(lane.spare):
                taken[1].set_result(self._timed(lane.run, taken[0]))
                taken = None
        except BaseException as error:  # Whatever it is, the caller must not wait for ever.
            if isinstance(error, WorkerLostError):
                self._losses.append(str(error))
            elif not taken:
                self._taken.append(taken := ([], Future()))
            if taken:
                taken[1].set_exception(error)

    def _wait_for_jobs(self, spare: bool) -> tuple[list[Job], Future[list[Outcome]]] | None:
        with self._changed:
            while not self._closed:
                if taken := self._take(spare):
                    return taken
                self._changed.wait(_BATCH_SECONDS if spare and self._ahead else None)
        return None

    def _take(self, spare: bool = False) -> tuple[list[Job], Future[list[Outcome]]] | None:
        """A fair share of the jobs in sight. Batches shrink as a round ends, so that all workers end it together."""
        in_sight, more = sum(map(self._expected, self._ahead)), True
        while more and in_sight < 2 * self._lanes * _BATCH_SECONDS:
            if job := next(self._jobs, None):
                self._ahead.append(job)
                in_sight += self._expected(job)
            more = job is not None
        if not self._ahead or (spare and (not more or self._expected(self._ahead[0]) >= _MOST_QUEUED_SECONDS)):
            return None
        batch = [self._ahead.popleft()]
        room = min(in_sight / (2 * self._lanes), _BATCH_SECONDS) - self._expected(batch[0])
        while self._ahead and (room := room - self._expected(self._ahead[0])) > 0:
            batch.append(self._ahead.popleft())
        self._taken.append(taken := (batch, Future[list[Outcome]]()))
        return taken

    def _timed(self, run: Run, batch: list[Job]) -> list[Outcome]:
        outcomes = run(batch)
        for job, (_, seconds) in zip(batch, outcomes, strict=True):
            self._seconds[job[0], family_of(job).name] = max(seconds, _BATCH_SECONDS / 50)
        return outcomes

    def _expected(self, job: Job) -> float:
        """As long as the last of its kind; the first may be long."""
        return self._seconds.get((job[0], family_of(job).name), _MOST_QUEUED_SECONDS)

    def _tell_losses(self) -> None:
        while self._losses:
            if (message := self._losses.popleft()) not in self._told:
                self._told.add(message)
                self._tell(message)
