"""joblib on copies of the command's own process, which start at once, with its libraries and its data."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib import ParallelBackendBase

from stoker.tuning.own_process import start_pool
from stoker.tuning.workers.fitter import Fitter, Job, Outcome

_inherited: list[Fitter] = []


class ForkedBackend(ParallelBackendBase):
    """joblib's own backend refuses to fork. The copies have the `fitter` already, so no job carries the data."""

    supports_retrieve_callback = True

    def __init__(self, count: int, fitter: Fitter) -> None:
        super().__init__()
        _inherited[:] = [fitter]
        self.pool = start_pool(count)

    @staticmethod
    def run(job: Job) -> Outcome:
        return _inherited[0].run(job)

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        (future := self.pool.submit(func)).add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()
