"""Finding registered models, versions and their files in an open store."""

import fnmatch
import getpass
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stoker.declare.registry import UnknownModelError
from stoker.model import is_model_file
from stoker.runtime import StokerError, did_you_mean
from stoker_registry.store import layout
from stoker_registry.store.records import ModelRecord, Records, VersionRecord, ignore_code
from stoker_registry.store.settings import import_mlflow

MODEL_FOLDER, MODEL_FILE, EXAMPLES_FILE = "model", "model.stoker", "examples.json"
ATTACHMENTS = "attachments"

_NAME = re.compile(r"\w([\w .-]{0,198}\w)?")
_REFERENCE = re.compile(r"(?P<name>[^/@:\\]+)(/(?P<number>[0-9]{1,9})|@(?P<alias>[\w-]+))?")


@dataclass(frozen=True)
class Store:
    """A workspace, a server or a database.

    Attributes:
        records: Its models and versions.
        place: Its name in messages, with no password.
        client: MLflow's client. A workspace has one only when it is opened for writing.
        folder: A workspace's folder.
        server: The address of the server through which files travel, if there is one.
        download: Gets a file from that server without MLflow's client, or else returns None.
    """

    records: Records
    place: str
    client: Any = None
    folder: Path | None = None
    server: str | None = field(default=None, repr=False)
    download: Callable[[str, str], bytes | None] | None = None

    def model(self, name: str) -> ModelRecord:
        """If there is no such model, the error lists those that exist."""
        if model := self.records.model(name):
            return model
        names = sorted(model.name for model in self.records.models())
        others = f"Registered: {', '.join(names)}." if names else "Train one, or set STOKER_HOME to your workspace."
        raise UnknownModelError(f"There is no model {name!r} in {self.place}.{did_you_mean(name, names)} {others}")

    def version(self, name: str, number: int) -> VersionRecord:
        """If there is no such version, the error names the newest."""
        if version := self.records.version(name, number):
            return version
        last = self.model(name).newest
        raise StokerError(f"{name} has no version {number}; its newest is {last}. See: stoker models {name}")

    def resolve(self, reference: str) -> tuple[str, int]:
        """The name and version that a reference means now."""
        parts = None if is_model_file(reference) else _REFERENCE.fullmatch(reference.strip())
        if not parts or not _NAME.match(parts["name"]):
            raise StokerError(
                f"{reference!r} does not name a registered model. Write NAME, NAME/VERSION or NAME@ALIAS. "
                "A model file ends in .stoker, and `stoker register` makes a version of it."
            )
        model, alias = self.model(parts["name"]), parts["alias"] or "latest"
        if parts["number"]:
            return model.name, self.version(model.name, int(parts["number"])).number
        if alias.lower() == "latest":
            return model.name, model.newest
        if alias not in model.aliases:
            raise StokerError(
                f"{model.name} has no alias {alias!r}.{did_you_mean(alias, model.aliases)} "
                f"Set it with: stoker promote {model.name}/{model.newest} --alias {alias}"
            )
        return model.name, model.aliases[alias]

    @contextmanager
    def model_file(self, version: VersionRecord, file: str) -> Iterator[Path]:
        """A file of a version's logged model, on this machine for the length of the block."""
        if self.folder and (folder := layout.local_folder(self.folder, version.source)):
            yield folder / file
            return
        with tempfile.TemporaryDirectory() as temporary:
            if self.download and (content := self.download(version.source, file)) is not None:
                (path := Path(temporary, Path(file).name)).write_bytes(content)
            else:
                path = Path(self.files_at(version.source).download_artifacts(file, temporary))
            yield path

    def attachments(self, version: VersionRecord, pattern: str) -> dict[str, bytes]:
        """By name, the files that were attached to a version and match the glob `pattern`."""
        if self.folder and (folder := layout.local_folder(self.folder, version.source)):
            names = [path.name for path in (folder / ATTACHMENTS).glob("*")]
        else:
            names = [Path(each.path).name for each in self.files_at(version.source).list_artifacts(ATTACHMENTS)]
        files = {}
        for name in fnmatch.filter(names, pattern):
            with self.model_file(version, f"{ATTACHMENTS}/{name}") as path:
                files[name] = path.read_bytes()
        return files

    def files_at(self, address: str) -> Any:
        """MLflow's `ArtifactRepository` for an address. The client would remember a run's, even after a move."""
        import_mlflow()
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(address, tracking_uri=self.server)


def create_version(client: Any, name: str, above: int, *arguments: Any, **details: Any) -> int:
    """Make a version with MLflow's arguments, and return its number. Numbers up to `above` are passed over."""
    with ignore_code("RESOURCE_ALREADY_EXISTS"):
        client.create_registered_model(name)
    while (number := int(client.create_model_version(name, *arguments, **details).version)) <= above:
        client.delete_model_version(name, str(number))
    return number


def check_name(name: str) -> None:
    """Refuse a name that could not stand in a reference or in a file's name."""
    if not _NAME.fullmatch(name) or is_model_file(name):
        raise StokerError(
            f"{name!r} cannot name a model. Use up to 200 letters, digits, spaces, dots, hyphens and underscores, "
            "with a letter or digit at each end, and not ending in .stoker."
        )


def user() -> str:
    """The login name."""
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's user may have no name.
        return "unknown"
