from contextlib import suppress
from typing import Annotated

import typer

from stoker.cli.output import note


def command(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL", help="NAME@ALIAS, NAME/VERSION or a .stoker file. OTHER=MODEL serves one as OTHER."
        ),
    ],
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, typer.Option(help="What callers must send. Prefer STOKER_TOKEN, which process lists do not show.")
    ] = None,
    poll: Annotated[float, typer.Option(help="Seconds between looks at each alias.")] = 2.0,
    max_body_mb: Annotated[float, typer.Option(help="The largest request.")] = 64.0,
) -> None:
    """Serve predictions over HTTP, following each alias as it moves."""
    from stoker.serving import serve

    with suppress(KeyboardInterrupt):
        serve(models, host=host, port=port, token=token, poll=poll, max_body_mb=max_body_mb, tell=note)
