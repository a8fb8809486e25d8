from typing import Annotated, Any

import typer

from stoker.cli.output import JsonOption, note, print_json, print_table, say
from stoker.cli.plugin_option import PluginOption

_SPELLINGS = 5


def command(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Show this one in full.")] = None,
    as_json: JsonOption = False,
    plugin: PluginOption = None,
) -> None:
    """List the installed processes and families, or one process's columns and search spaces."""
    from stoker.declare.descriptions import describe_process, processes

    found = describe_process(name) if name else processes()
    if as_json:
        print_json(found)
    elif name:
        _show_process(found)
    else:
        print_table(
            [each | {"families": ", ".join(each["families"])} for each in found["processes"]], title="Processes"
        )
        print_table(found["families"], title="Families")
    for problem in found["problems"]:
        note(problem)


def _show_process(process: dict[str, Any]) -> None:
    say(f"{process['name']}: {process['summary']}\n")
    if process["spectral"]:
        say("Inputs: spectra, in columns that are named by wavelength.\n")
    for title, columns in (
        ("Inputs", ["name", "unit", "basis", "bounds", "role", "required", "spellings"]),
        ("Targets", ["name", "unit", "basis", "bounds", "formula", "spellings"]),
    ):
        if quantities := process[title.lower()]:
            print_table(map(_readable, quantities), columns, title)
    if process["features"]:
        print_table([{"name": k, "formula": v} for k, v in process["features"].items()], title="Derived features")
    spaces = [
        family | {"space": "; ".join(f"{name}: {values}" for name, values in family["space"].items())}
        for family in process["families"]
    ]
    print_table(spaces, ["name", "trials", "space"], f"Default families, for {process['typical_rows']} rows")
    for family in process["families"]:
        if family["from_samples"]:
            say(f"{family['name']} joins the default from {family['from_samples']} samples.")
    if process["public_data"]:
        print_table(process["public_data"], ["name", "credit"], "Public data (stoker example --public NAME)")


def _readable(quantity: dict[str, Any]) -> dict[str, Any]:
    low, high = quantity["bounds"]
    bounds = " ".join(f"{word} {bound:g}" for word, bound in (("from", low), ("to", high)) if bound is not None)
    required = "yes" if quantity.get("required") else ""
    spellings = ", ".join(quantity["spellings"][:_SPELLINGS]) + ", ..." * (len(quantity["spellings"]) > _SPELLINGS)
    return quantity | {"bounds": bounds, "required": required, "spellings": spellings}
