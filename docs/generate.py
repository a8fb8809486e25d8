"""MkDocs hooks: the README and the changelog as pages, and the text for each `<!-- generated: NAME -->`.

mkdocstrings and Typer do the rendering. This file only tells them what to show.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

DOCS = Path(__file__).parent
REFERENCE = yaml.safe_load((DOCS / "reference.yml").read_text(encoding="utf-8"))
_SHOWN_SPELLINGS = 6


def on_files(files: Any, config: Any) -> None:
    from mkdocs.structure.files import File

    for name, source in (("index.md", "README.md"), ("changelog.md", "CHANGELOG.md")):
        text = (DOCS.parent / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    sections = {
        "commands": commands,
        "python-api": lambda: api("python-api"),
        "plugin-api": lambda: api("plugin-api"),
        "processes": processes,
        "rules": rules,
        "kinds": kinds,
    }
    markdown = markdown.replace("](../CHANGELOG.md", "](changelog.md").replace("](../README.md", "](index.md")
    return re.sub(r"<!-- generated: (\S+) -->", lambda found: "\n\n".join(sections[found[1]]()), markdown)


def documented(page: str) -> Iterator[tuple[str, list[str]]]:
    """Each heading of one of the API's pages, with the dotted names under it."""
    for heading, modules in REFERENCE[page].items():
        yield heading, [f"{path}.{name}" for path, names in modules.items() for name in names or _public_names(path)]


def resolve(name: str) -> Any:
    path, _, last = name.rpartition(".")
    return getattr(import_module(path), last)


def api(page: str) -> Iterator[str]:
    for heading, names in documented(page):
        yield f"## {heading}"
        yield from map(_entry, names)
        if "stoker.testing.Check" in names:
            yield from conformance_checks()


def conformance_checks() -> Iterator[str]:
    from stoker.testing.families import FAMILY_CHECKS
    from stoker.testing.processes import PROCESS_CHECKS

    yield "### The checks"
    yield _table(
        ["Check", "Promise"], [[f"`{each.__name__}`", each.__doc__] for each in (*PROCESS_CHECKS, *FAMILY_CHECKS)]
    )


def commands() -> Iterator[str]:
    import typer
    from typer.cli import get_docs_for_click

    from stoker.cli import build_app

    for name, command in sorted(typer.main.get_command(build_app()).commands.items()):
        context = typer.Context(command, help_option_names=[])
        yield get_docs_for_click(obj=command, ctx=context, indent=1, name=name, call_prefix="stoker", title=name)


def processes() -> Iterator[str]:
    import stoker

    installed = stoker.processes()
    for name in sorted(each["name"] for each in installed["processes"]):
        process = stoker.describe_process(name)
        yield f"## {name}\n\n{process['summary']}."
        for title, key in (("Input", "repeatability"), ("Target", "formula")):
            if columns := process[f"{title.lower()}s"]:
                yield _table([title, "Unit", key.capitalize(), "Some spellings"], [_column(c, key) for c in columns])
        if features := process["features"]:
            yield _table(["Derived feature", "Formula"], [[f"`{key}`", f"`{text}`"] for key, text in features.items()])
        yield _table(
            ["Family", "Default trials", "Tuned trials", f"Search space for {process['typical_rows']} rows"],
            map(_family, process["families"]),
        )
    yield "## All families\n\nAny process can name one with `--family`, if it suits the data."
    yield _table(["Family", "Model"], [[f"`{each['name']}`", each["summary"]] for each in installed["families"]])


def rules() -> Iterator[str]:
    for heading, modules in REFERENCE["rules"].items():
        yield f"## {heading}"
        for title, path in modules.items():
            yield f"### {title}"
            yield _docstring(path, members=False, show_root_heading=False, show_root_toc_entry=False)


def kinds() -> Iterator[str]:
    from dataclasses import fields

    from stoker.model.record import AdjustmentRecord, Provenance, Record, TrialRecord
    from stoker.runtime.operations import OPERATIONS
    from stoker.runtime.parts import _KINDS

    plain = {"show_if_no_docstring": True, "show_signature_annotations": True, "skip_local_inventory": True}
    for kind, part in sorted(_KINDS.items(), key=lambda item: (item[0] != "predictor", item[0])):
        members = [field.name for field in fields(part)]
        yield _docstring(f"{part.__module__}.{part.__name__}", heading=kind, toc_label=kind, members=members, **plain)
    yield f"## Stored operations\n\n{', '.join(f'`{name}`' for name in sorted(OPERATIONS))}."
    yield "## The record"
    for part in (Record, TrialRecord, Provenance, AdjustmentRecord):
        yield _docstring(f"{part.__module__}.{part.__name__}", show_root_full_path=False, **plain)


def _public_names(path: str) -> list[str]:
    """A module's `__all__`, or else the names without an underscore that its own file defines."""
    module, names = import_module(path), []
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names += [target.id] if isinstance(target, ast.Name) else []
    return [name for name in getattr(module, "__all__", names) if not name.startswith("_")]


def _entry(name: str) -> str:
    """Types and bare fields are shown unless the docstring lists them."""
    value = resolve(name)
    listed = bool(re.search("Args:|Attributes:", value.__doc__ or ""))
    methods_only = inspect.isclass(value) and not inspect.get_annotations(value)
    return _docstring(
        name,
        heading=name,
        toc_label=name.rpartition(".")[2],
        show_attribute_values=not (listed or methods_only),
        show_if_no_docstring=not (listed or methods_only),
        show_signature_annotations=not listed,
    )


def _docstring(name: str, **options: Any) -> str:
    return f"::: {name}\n    options: {json.dumps(options)}"


def _column(column: dict[str, Any], key: str) -> list[str]:
    name = f"`{column['name']}`" + " (required)" * column.get("required", False)
    unit = "labels" if column.get("categorical") else ", ".join(filter(None, [column["unit"], column["basis"]]))
    return [name, unit, f"`{column[key]}`" if column[key] else "", ", ".join(column["spellings"][:_SHOWN_SPELLINGS])]


def _family(family: dict[str, Any]) -> list[Any]:
    space = "<br>".join(f"`{name}`: {values}" for name, values in family["space"].items())
    late = f", from {family['from_samples']} samples" if family["from_samples"] else ""
    return [f"`{family['name']}`{late}", family["trials"], family["tuned_trials"], space]


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(' '.join(str(cell).split()) for cell in cells)} |" for cells in lines)
