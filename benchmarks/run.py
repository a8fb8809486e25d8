"""Time every job beside its peer, and print one Markdown table for each area.

python benchmarks/run.py [AREA ...] [--large] [--automl PYTHON] [--nirs4all PYTHON] [--previous PYTHON]
"""

import argparse
import compileall
import os
import subprocess
import sys
from pathlib import Path

AREAS = (
    *("training", "commands", "workers", "bulk", "predicting", "serving", "cubes"),
    *("lasso", "ga_bpnn", "pls", "reading", "checking", "registry", "decisions", "scaling"),
)
_ENVIRONMENTS = {"--automl": "AutoGluon and FLAML", "--nirs4all": "nirs4all-aom", "--previous": "Stoker 0.1.0"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--large", action="store_true", help="add the slow cases")
    for option, peers in _ENVIRONMENTS.items():
        parser.add_argument(option, metavar="PYTHON", type=os.path.abspath, help=f"of an environment with {peers}")
    options = parser.parse_args()
    keywords = {area: {"large": options.large} for area in ("commands", "workers", "bulk", "pls")}
    keywords |= {"training": {"peers": options.automl}, "cubes": {"previous": options.previous}}
    keywords["pls"]["nirs4all"] = options.nirs4all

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
