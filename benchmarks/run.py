"""Time every job beside its peer, and print one Markdown table for each area.

python benchmarks/run.py [AREA ...] [--automl PYTHON] [--nirs4all PYTHON]
"""

import argparse
import compileall
import os
import subprocess
import sys
from pathlib import Path

AREAS = (
    *("training", "lasso", "ga_bpnn", "pls", "workers", "reading", "checking"),
    *("registry", "predicting", "serving", "cubes", "decisions"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, metavar="AREA", help=", ".join(AREAS))
    parser.add_argument(
        "--automl", metavar="PYTHON", type=os.path.abspath, help="of an environment with AutoGluon and FLAML"
    )
    parser.add_argument(
        "--nirs4all", metavar="PYTHON", type=os.path.abspath, help="of an environment with nirs4all-aom"
    )
    options = parser.parse_args()
    keywords = {"training": {"peers": options.automl}, "pls": {"large": True, "nirs4all": options.nirs4all}}

    for folder in ("core", "plugins", "registry"):  # As an installed package would be.
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    failed = []
    for area in options.areas:
        print(f"\n### {area}\n", flush=True)
        # Each area starts afresh, so that one's imports and memory do not help or hurt the next.
        script = f"import {area}, timing; timing.show({area}.run(**{keywords.get(area, {})!r}))"
        if subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=Path(__file__).parent).returncode:
            failed.append(area)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
