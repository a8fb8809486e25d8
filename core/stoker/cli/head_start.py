"""Starting other processes before a training's imports, so that theirs run on other cores meanwhile."""

import typer

from stoker.declare.catalog import installed
from stoker.tuning import own_process


def head_start(context: typer.Context, workers: int | None = None, scheduler: str | None = None) -> None:
    """Start the registry's set-up, and the `workers` that were named where they cannot be forked later."""
    from joblib import cpu_count

    if not own_process.is_command or workers == 1 or (cores := cpu_count()) == 1:
        return
    if warm_up := getattr(installed().registry(), "warm_up", None):
        pool = own_process.start_pool(1)
        context.call_on_close(lambda: pool.shutdown(kill_workers=True))
        warm_up(pool)
    if workers and 1 < workers <= cores and not scheduler and not own_process.can_fork():
        from stoker.tuning.workers.cores import start_processes

        start_processes(workers)
