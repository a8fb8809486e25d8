"""Where fits run: in this process, on local cores, or on a Dask cluster; always on one BLAS thread."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import joblib

from stoker.tuning import own_process
from stoker.tuning.settings import Settings
from stoker.tuning.workers.cores import LocalWorkers
from stoker.tuning.workers.fitter import Fitter, Outcome, portable
from stoker.tuning.workers.fitter import Job as Job

if TYPE_CHECKING:
    from stoker.tuning.problem import Problem

_SECONDS_ALONE = 0.5
_VALUES_WORTH_WORKERS = 500

Workers = Callable[[Iterable[Job]], Iterator[Outcome]]
"""Runs jobs, and yields their outcomes in their order."""


@contextmanager
def open_workers(problem: "Problem", settings: Settings, tell: Callable[[str], None]) -> Iterator[Workers]:
    fitter, count = Fitter(problem), settings.workers or joblib.cpu_count()
    if settings.scheduler:
        from stoker.tuning.workers.cluster import Cluster

        with Cluster.open(settings.scheduler, fitter, settings.families, tell) as cluster:
            yield cluster.run
    elif count == 1:
        yield lambda jobs: map(fitter.run, jobs)
    elif own_process.can_fork():
        for family in settings.families:
            portable(family)  # Its estimator is imported once here, and not in every copy.
        with closing(LocalWorkers(count, fitter, None, tell, fork=True)) as local:
            yield local.run
    else:
        # A small search may be over before other processes could start, so it begins here, unless workers are named.
        seconds_alone = 0.0 if problem.y.size >= _VALUES_WORTH_WORKERS else _SECONDS_ALONE
        with closing(LocalWorkers(count, fitter, None if settings.workers else seconds_alone, tell)) as local:
            yield local.run
