from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.output import ForceOption, ProcessArgument, note, say
from stoker.cli.plugin_option import PluginOption


def command(
    process: ProcessArgument,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A .csv or .xlsx file.")] = None,
    rows: Annotated[int | None, typer.Option(help="How many rows to simulate.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same table.")] = 0,
    public: Annotated[
        str | None, typer.Option(metavar="NAME", help="Download a published table instead; see `stoker processes`.")
    ] = None,
    force: ForceOption = False,
    plugin: PluginOption = None,
) -> None:
    """Write a simulated table, or download a published one."""
    from stoker.declare.examples import download, example, public_data
    from stoker.runtime import StokerError
    from stoker.write import replacing, write_table

    if public is None:
        table = example(process, rows, seed)
        write_table(table, output)
        note(f"{len(table)} simulated rows{f' are in {output}' if output else ''}.")
        return

    source, path = public_data(process, public), download(process, public)
    if output:
        if output.suffix.lower() != path.suffix:
            raise StokerError(f"{public} is published as a {path.suffix} file. Give {output} that ending.")
        with replacing(output) as partial:
            partial.write_bytes(path.read_bytes())
    say(str(output or path))
    options = "".join(f' --column "{header}={name}"' for header, name in source.columns.items())
    note(f'Data by {source.credit}. Train with: stoker train {process} "{output or path}"{options}')
