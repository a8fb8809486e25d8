"""MLflow's own pages for the workspace, on this machine only."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from stoker.runtime import StokerError
from stoker_registry.stores import layout, location, schema
from stoker_registry.stores.addresses import is_server, without_secrets
from stoker_registry.stores.client import NO_TELEMETRY, migrate, sqlite_address

_HOST = "127.0.0.1"
# Its job runners and its catalogue of language models, which it fetches from the internet, are of no use here.
_SETTINGS = NO_TELEMETRY | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}


def ui(port: int = 5000, tell: Callable[[str], None] = print) -> None:
    """Serve MLflow's pages on loopback until interrupted. With a team's server, only say where its pages are."""
    folder = location()
    if isinstance(folder, str):
        address = without_secrets(folder, folder)
        if not is_server(folder):
            raise StokerError(
                f"MLFLOW_TRACKING_URI is {address}. Unset it to see the workspace, or run `mlflow server`."
            )
        tell(f"The registry is an MLflow server, which has its own pages: {address}")
        return
    _prepare(folder, tell)
    _require_free(port)
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"),
        *("--backend-store-uri", sqlite_address(folder / layout.DATABASE)),
        *("--default-artifact-root", layout.artifact_root(folder), "--no-serve-artifacts"),
        *("--uvicorn-opts", "--no-access-log"),
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")} | _SETTINGS
    tell(f"Starting MLflow's pages for {folder} at http://{_HOST}:{port} (Ctrl+C stops them).")
    with subprocess.Popen(command, env=environment) as server:
        try:
            if server.wait():
                raise StokerError("MLflow's server stopped. Its reason is printed above.")
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()


def _prepare(folder: Path, tell: Callable[[str], None]) -> None:
    """Opening a workspace mends its paths. MLflow's server also needs the tables of its own release."""
    file = folder / layout.DATABASE
    with layout.open_database(folder, create=False) as database:
        if not (file.exists() and file.stat().st_size):
            raise StokerError(
                f"There is no workspace at {folder}. Train a model, or set STOKER_HOME to your workspace."
            )
        (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        if schema.mentions(revision) == 0:
            raise StokerError(f"{file} was written by a later MLflow. Run: pip install --upgrade mlflow")
        if schema.mentions(revision) > 1:
            backup = file.with_name(f"{file.name}.before-upgrade-{revision}")
            tell(f"Upgrading {file} for the installed MLflow. The old one is kept as {backup.name}.")
            if not backup.exists():
                with layout.transaction(database):
                    shutil.copyfile(file, backup)
            migrate(file)


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise StokerError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error
