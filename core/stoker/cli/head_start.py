"""Starting other processes before a training's imports, so that theirs run on other cores meanwhile."""

import os
import sys

from stoker.declare.catalog import installed
from stoker.tuning import own_process


def head_start(workers: int | None = None, scheduler: str | None = None) -> None:
    """Start the registry's set-up, and the `workers` that were named where they cannot be forked later."""
    cores = os.cpu_count() or 1
    if not own_process.is_command or 1 in (workers, cores):
        return
    if warm_up := getattr(installed().registry(), "warm_up", None):
        warm_up()
    if workers and 1 < workers <= cores and not scheduler and sys.platform != "linux":
        from stoker.tuning.workers.cores import start_processes

        start_processes(workers)
