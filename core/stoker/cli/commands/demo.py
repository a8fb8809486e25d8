from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.output import ForceOption, note, print_table, say
from stoker.cli.plugin_option import PluginOption
from stoker.cli.results import progress_bar


def command(
    context: typer.Context,
    processes: Annotated[
        list[str] | None, typer.Argument(metavar="PROCESS", help="By default, all that have a simulator.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder for its files.")] = Path("stoker-demo"),
    force: ForceOption = False,
    plugin: PluginOption = None,
) -> None:
    """Train, register, predict and report on simulated data, offline."""
    from stoker.cli.head_start import head_start

    head_start(context)
    from stoker.declare.catalog import installed
    from stoker.tour import demo

    names = processes or [name for name, process in installed().processes.items() if process.example]
    for name in names:
        with progress_bar(name) as progress:
            result, lines = demo(name, output, progress)
        columns = ["target", "scheme", "n", "rmse", "unit", "r2", "coverage"]
        print_table(result.model.record["scores"], columns, f"{name}: held-out scores on simulated data")
        for line in lines:
            say(line)
        say()
    note("Next: `stoker models`, `stoker ui`, or `stoker train PROCESS FILE` on your own data.")
