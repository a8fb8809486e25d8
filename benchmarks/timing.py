"""What the benchmarks share: timing, and the table of Stoker beside a peer."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Comparison:
    """One job, done by Stoker and by a peer in the same run."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    remark: str = ""
    megabytes: float | None = None
    """Stoker's peak memory, where the job ran in a process of its own."""


def best_time(job: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter) -> float:
    """The shortest of several runs, on one BLAS thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = clock()
            job()
            times.append(clock() - start)
    return min(times)


STOKER = Path(sys.executable).with_name("stoker")

# A child's peak memory starts from its parent's, so a small interpreter stands between them.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def command(*arguments: object, repeats: int = 3) -> tuple[float, float]:
    """A command's shortest time from a cold start, and that run's peak memory in MB (on Linux)."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
        seconds, megabytes = map(float, done.stdout.split())
        runs.append((seconds, megabytes))
    return min(runs)


def show(comparisons: Iterable[Comparison]) -> None:
    """Print a Markdown table."""
    print("| Job | Stoker | Peak MB | Peer | Peer's time | Times as fast | Remark |\n|---|--:|--:|---|--:|--:|---|")
    for row in comparisons:
        ratio = f"{row.peer_seconds / row.seconds:.1f}" if row.peer_seconds else ""
        memory = f"{row.megabytes:.0f}" if row.megabytes else ""
        cells = [row.job, _duration(row.seconds), memory, row.peer, _duration(row.peer_seconds), ratio, row.remark]
        print(f"| {' | '.join(cells)} |", flush=True)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
