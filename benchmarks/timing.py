"""What the benchmarks share: timing, and the table of Stoker beside a peer."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Comparison:
    """One job, done by Stoker and by a peer in the same run."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    remark: str = ""


def best_time(job: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter) -> float:
    """The shortest of several runs, on one BLAS thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = clock()
            job()
            times.append(clock() - start)
    return min(times)


def show(comparisons: Iterable[Comparison]) -> None:
    """Print a Markdown table."""
    print("| Job | Stoker | Peer | Peer's time | Times as fast | Remark |\n|---|--:|---|--:|--:|---|")
    for row in comparisons:
        ratio = f"{row.peer_seconds / row.seconds:.1f}" if row.peer_seconds else ""
        cells = [row.job, _duration(row.seconds), row.peer, _duration(row.peer_seconds), ratio, row.remark]
        print(f"| {' | '.join(cells)} |", flush=True)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
