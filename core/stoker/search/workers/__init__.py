"""Where fits run: in this process, on local cores, or on a Dask cluster; always on one BLAS thread."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import joblib

from stoker.declare.family import Family
from stoker.search.workers.dispatch import Dispatcher
from stoker.search.workers.fitter import Fitter, Outcome
from stoker.search.workers.fitter import Job as Job

if TYPE_CHECKING:
    from stoker.search.problem import Problem

_SECONDS_ALONE = 0.3

Workers = Callable[[Iterable[Job]], Iterator[Outcome]]
"""Runs jobs, and yields their outcomes in their order."""


@contextmanager
def open_workers(
    problem: "Problem",
    workers: int | None,
    scheduler: str | None,
    families: Sequence[Family] = (),
    tell: Callable[[str], None] = lambda _: None,
) -> Iterator[Workers]:
    """This process is one of the local `workers`, so a search never waits for the others to start."""
    fitter = Fitter(problem)
    count = workers or joblib.cpu_count()
    with ExitStack() as stack:
        if scheduler:
            from stoker.search.workers.cluster import Cluster

            cluster = stack.enter_context(Cluster.open(scheduler, fitter, families, tell))
            yield stack.enter_context(Dispatcher(cluster.run, cluster.new_lanes, tell)).run
        elif count == 1:
            yield lambda jobs: (fitter.run([job])[0] for job in jobs)
        else:
            from stoker.search.workers.processes import Processes

            # A search that is over in a moment is not worth other cores' time, unless the user asked for them.
            start = time.monotonic() + (0.0 if workers else _SECONDS_ALONE)
            others = stack.enter_context(Processes(count - 1, fitter, families, start))
            yield stack.enter_context(Dispatcher(fitter.run, others.new_lanes, tell)).run
