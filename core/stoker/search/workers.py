"""Where fits run: in this process, on local cores, or on a Dask cluster; always on one BLAS thread."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import joblib
import sklearn
from threadpoolctl import ThreadpoolController

from stoker.read.optional import require
from stoker.runtime import StokerError
from stoker.search.problem import Problem

_SECONDS_WITHOUT_WORKERS = 1.0

Job = tuple[Callable[..., Any], tuple[Any, ...]]
"""A method of `Problem`, and its arguments."""
Workers = Callable[[Iterable[Job]], Iterator[tuple[Any, float]]]
"""Runs jobs, and yields in their order each one's result (or its error, as text) and its seconds."""


@contextmanager
def open_workers(problem: Problem, workers: int | None, scheduler: str | None) -> Iterator[Workers]:
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(_connect(scheduler))
            stack.enter_context(joblib.parallel_config("dask", scatter=[problem], n_jobs=-1))
        else:
            count = workers or joblib.cpu_count()
            stack.enter_context(joblib.parallel_config("loky", n_jobs=count, inner_max_num_threads=1))
        parallel = stack.enter_context(joblib.Parallel(return_as="generator", pre_dispatch="4*n_jobs"))
        # Starting processes takes longer than a small search, so by default the first moments' work is done here.
        left_here = 0.0 if workers or scheduler else _SECONDS_WITHOUT_WORKERS

        def run(jobs: Iterable[Job]) -> Iterator[tuple[Any, float]]:
            nonlocal left_here
            jobs = iter(jobs)
            while left_here > 0:
                if (job := next(jobs, None)) is None:
                    return
                outcome = _work(problem, *job)
                left_here -= outcome[1]
                yield outcome
            yield from parallel(joblib.delayed(_work)(problem, *job) for job in jobs)

        yield run


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise StokerError(f"No Dask scheduler answers at {address}. Start it, or leave out --scheduler.") from error


def _work(problem: Problem, method: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, float]:
    start = time.perf_counter()
    # A candidate is judged by its held-out error; its warnings would only bury the engine's own notes.
    with (
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(assume_finite=True),
    ):
        try:
            result = method(problem, *arguments)
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
    return result, time.perf_counter() - start


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
