"""Each page's commands and code run, in order, in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# One interpreter runs the page, so that its Python blocks share their names.
SHELL = "__import__('subprocess').run(['bash', '-e', '-o', 'pipefail', '-c', {!r}], check=True)"


def blocks(page):
    return [(kind, code) for skip, kind, code in BLOCK.findall(page.read_text(encoding="utf-8")) if not skip]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path, need):
    need(shutil.which("bash"), "bash")
    script = "\n".join(code if kind == "python" else SHELL.format(code) for kind, code in blocks(page))
    environment = {name: value for name, value in os.environ.items() if name != "STOKER_HOME"}
    environment["LOKY_MAX_CPU_COUNT"] = "1"  # The other cores are running other tests.
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links_work_in_the_repository(page):
    """`make docs` checks the site's links, and their anchors."""
    files = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [file for file in files if not (page.parent / file).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
