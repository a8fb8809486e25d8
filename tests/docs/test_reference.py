"""The generated reference shows every public name, and the plugins use no others."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest
from docs.generate import documented, resolve

import stoker
import stoker_registry
from stoker_pellet_nir import cubes

ROOT = Path(__file__).parents[2]
PLUGIN_FILES = sorted(path for folder in ("plugins", "registry", "examples") for path in (ROOT / folder).rglob("*.py"))


@cache
def public():
    """By dotted name, each object that the two pages of the API show."""
    names = [name for page in ("python-api", "plugin-api") for _, each in documented(page) for name in each]
    return {name: resolve(name) for name in names}


def is_documented(name):
    """A name that is shown, or a module that has one. Such a module may also offer one of `stoker`'s own names."""
    modules = {each.rpartition(".")[0] for each in public()}
    module, _, last = name.rpartition(".")
    return name in public() or name in modules or (module in modules and last in stoker.__all__)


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
    return sorted(name for name in used if name.partition(".")[0] == "stoker" and not is_documented(name))


@pytest.mark.parametrize("package", [stoker, stoker_registry, cubes], ids=lambda package: package.__name__)
def test_the_reference_shows_all_that_a_package_offers(package):
    assert [name for name in package.__all__ if f"{package.__name__}.{name}" not in public()] == []


def test_the_built_ins_and_the_examples_use_only_the_documented_api():
    assert PLUGIN_FILES
    found = {str(path.relative_to(ROOT)): undocumented(path.read_text(encoding="utf-8")) for path in PLUGIN_FILES}
    assert not {path: names for path, names in found.items() if names}, "List them in docs/reference.yml"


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
