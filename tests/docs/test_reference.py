"""The generated parts of the docs. Run this file to write them anew."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

from stoker import Context, Family, Input, Process, Shape, Target
from stoker.declare.hook_checks import HOOKS
from stoker.declare.process import Quantity
from stoker.testing.families import FAMILY_CHECKS
from stoker.testing.processes import PROCESS_CHECKS

ROOT = Path(__file__).parents[2]
PAGES = ("plugin-reference.md", "plugins.md")
# The modules that plugins may import, each with all its public names unless some are given.
API = {
    "stoker": (),
    "stoker.fuels": (),
    "stoker.model": (),
    "stoker.read": (),
    "stoker.read.findings": ("listed",),
    "stoker.write": (),
    "stoker.write.ownership": ("is_unrecorded_output",),
    "stoker.write.pages": (),
    "stoker.write.workspace": ("workspace",),
    "stoker.runtime": (),
    "stoker.runtime.bases": ("solid_and_mixture",),
    "stoker.runtime.forms": (),
    "stoker.runtime.steps": (),
    "stoker.runtime.operations": ("named", "Symbol", "graph", "translate", "is_linear", "OPERATIONS"),
    "stoker.runtime.pretreatments": (),
    "stoker.runtime.spectra": ("Spectrum",),
    "stoker.runtime.spectral_domain": (),
    "stoker.runtime.axes": (),
    "stoker.schema.grades": ("Limits", "lot_summary"),
    "stoker.schema.scans": (),
    "stoker.ensemble.spectral_domain": ("fit_spectral_domain",),
    "stoker.families.genetic": (),
    "stoker.families.mechanistic": (),
    "stoker.evaluation.compositions": ("distinct_feedstocks", "connect"),
    "stoker.evaluation.copies": ("find_copies",),
    "stoker.evaluation.metrics": (),
    "stoker.evaluation.samples": (),
    "stoker.cli.output": (),
    "stoker.cli.options": ("BandsOption", "DataArgument", "ReferenceOption", "SampleOption", "SheetOption"),
    "stoker.declare.catalog": ("installed",),
    "stoker.declare.registry": (),
    "stoker.testing": (),
}
PLUGIN_FILES = sorted(path for folder in ("plugins", "registry", "examples") for path in (ROOT / folder).rglob("*.py"))
# Fields that are too plain to have a docstring in the source.
PLAIN = {
    "name": "Snake case; what users type.",
    "summary": "One line for `stoker processes`.",
    "Process.targets": "With none, the user names them with `--target`.",
    "Process.public_data": "Tables for `stoker example --public`, each `PublicData(name, url, sha256, credit)`.",
    "Input.categorical": "Its values are labels, not numbers.",
    "Shape.rows": "The rows that have a target.",
    "Shape.samples": "How many of them are not replicates.",
    "Shape.groups": "The studies or feedstocks.",
    "Shape.columns": "The matrix's columns, with indicators and features.",
    "Shape.targets": "How many one estimator fits.",
    "Context.names": "The name of each column.",
    "Context.targets": "The name of each column of `y`.",
    **{f"Context.{name}": "As in `Shape`." for name in ("axis", "signal", "max_bands")},
}


def line(text):
    return " ".join(text.split()).replace("|", "\\|")


def code(node):
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ast.unparse(node)
    return f"`{line(text)}`".replace("'", '"')


def table(headings, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))


def hooks():
    rows = []
    for name, spec in HOOKS.items():
        (node,) = ast.parse(inspect.getsource(spec)).body
        rows.append(
            [f"`{name}({', '.join(inspect.signature(spec).parameters)})`", code(node.returns), line(spec.__doc__)]
        )
    return table(["Hook", "Returns", "Job"], rows)


def fields(kind):
    (node,) = ast.parse(inspect.getsource(kind)).body
    rows, by_keyword = [], kind in (Input, Target)
    for statement, following in pairwise([*node.body, None]):
        if not isinstance(statement, ast.AnnAssign):
            continue
        if (name := statement.target.id) == "_":
            by_keyword = True
            continue
        meaning = following.value.value if isinstance(following, ast.Expr) else None
        meaning = meaning or PLAIN.get(f"{kind.__name__}.{name}") or PLAIN[name]
        default = ast.unparse(statement.value).replace("field(default_factory=dict)", "{}") if statement.value else ""
        default = f"`{default}`".replace("'", '"') if default else "required"
        rows.append([f"`{name}{'=' * by_keyword}`", code(statement.annotation), default, line(meaning)])
    if kind in (Shape, Context):  # Authors read these, and never make one.
        return table(["Field", "Type", "Meaning"], [[*row[:2], row[3]] for row in rows])
    return table(["Field", "Type", "Default", "Meaning"], rows)


def definitions(module):
    """The public functions, classes and constants that a module's own file defines, with their docstrings."""
    found = {}
    for node, following in pairwise([*ast.parse(inspect.getsource(module)).body, None]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            text = getattr(following.value, "value", None) if isinstance(following, ast.Expr) else None
            found |= {each.id: text for each in ast.walk(target) if isinstance(each, ast.Name)}
    return {name: text for name, text in found.items() if not name.startswith("_")}


def offered(path):
    """The names that a module of the API offers, each with the summary of its docstring."""
    module = import_module(path)
    defined, names = definitions(module), {}
    for name in API[path] or getattr(module, "__all__", defined):
        value = getattr(module, name)
        if not inspect.ismodule(value):
            text = defined.get(name) or (value.__doc__ if inspect.isfunction(value) or inspect.isclass(value) else "")
            summary = " ".join((text or "").strip().partition("\n\n")[0].split())
            names[name] = "" if summary.startswith(f"{name}(") else summary  # A dataclass makes up a docstring.
    return names


def api():
    sections = []
    for path in API:
        names = offered(path)
        items = [f"- `{name}`: {text}" for name, text in names.items() if text]
        if plain := [f"`{name}`" for name, text in names.items() if not text]:
            items.append(f"- {', '.join(plain)}")
        sections.append("\n".join([f"### `{path}`", "", *items]))
    return "\n\n".join(sections)


def undocumented(source):
    """What a file takes from the core, by import or as `stoker.name`, that the API does not list."""
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            used |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"stoker(\.\w+)+", dotted := ast.unparse(node)):
            used.add(dotted)
    return sorted(name for name in used if name.partition(".")[0] == "stoker" and name not in documented())


@cache
def documented():
    return {*API, *(f"{path}.{name}" for path in API for name in offered(path))}


def generate(what):
    if what.startswith("examples/"):
        return f"```python\n{(ROOT / what).read_text(encoding='utf-8')}```"
    if what == "hooks":
        return hooks()
    if what == "api":
        return api()
    if what == "estimators":
        return inspect.getdoc(Family)
    if what == "checks":
        checks = (*PROCESS_CHECKS, *FAMILY_CHECKS)
        return table(["Check", "Promise"], [[f"`{check.__name__}`", line(check.__doc__)] for check in checks])
    return fields({kind.__name__: kind for kind in (Process, Quantity, Input, Target, Family, Shape, Context)}[what])


def fresh(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    text, count = re.subn(
        r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{generate(found[2])}\n\n{found[3]}",
        text,
        flags=re.DOTALL,
    )
    assert count
    return text


@pytest.mark.parametrize("page", PAGES)
def test_the_page_is_up_to_date(page):
    current = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert current == fresh(page), "Run: python tests/docs/test_reference.py"


def test_the_built_ins_and_the_examples_use_only_the_documented_api():
    assert PLUGIN_FILES
    found = {str(path.relative_to(ROOT)): undocumented(path.read_text(encoding="utf-8")) for path in PLUGIN_FILES}
    assert not {path: names for path, names in found.items() if names}


@pytest.mark.parametrize(
    "source, name",
    [
        ("import stoker.tuning", "stoker.tuning"),
        ("from stoker import schema", "stoker.schema"),
        ("from stoker.runtime.forms import np", "stoker.runtime.forms.np"),
        ("def late():\n    from stoker.declare.catalog import Catalog", "stoker.declare.catalog.Catalog"),
        ("import stoker\nstoker.ensemble", "stoker.ensemble"),
    ],
)
def test_an_undocumented_import_is_found(source, name):
    assert undocumented(source) == [name]


if __name__ == "__main__":
    for each in PAGES:
        (ROOT / "docs" / each).write_text(fresh(each), encoding="utf-8", newline="\n")
