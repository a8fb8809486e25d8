"""Finding plugins, and looking up what they offer."""

import difflib
import runpy
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from stoker import hookspecs

if TYPE_CHECKING:
    from stoker.declare.family import Family
    from stoker.declare.process import Process
    from stoker.declare.registry import Registry

T = TypeVar("T")


class Catalog:
    """A set of plugins. One that is broken is listed in `problems`, and the rest work."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._manager = pluggy.PluginManager("stoker")
        self._manager.add_hookspecs(hookspecs)

    def load_entry_points(self) -> None:
        # pluggy's own loader stops at the first broken plugin, and skips a second of the same name.
        found = [(entry.dist.name if entry.dist else "", entry) for entry in entry_points(group="stoker")]
        for package, entry in sorted(found, key=lambda pair: (pair[0] != "stoker", pair[0], pair[1].name)):
            label = f"{entry.name} ({package})"
            try:
                self.add(entry.load(), label)
            except Exception as error:
                self.problems.append(f"Plugin {label} failed to load: {type(error).__name__}: {error}")

    def add(self, plugin: object, label: str) -> None:
        self._manager.register(plugin, label)

    def add_file(self, path: Path) -> None:
        self.add(SimpleNamespace(**runpy.run_path(str(path))), str(path))

    def call(self, hook: str, **arguments: Any) -> list[tuple[str, Any]]:
        """Each plugin's answer to a hook, with the plugin's label, in the order of loading."""
        answers = []
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            try:
                answer = implementation.function(*(arguments[name] for name in implementation.argnames))
                answers.append((implementation.plugin_name, answer))
            except Exception as error:
                self.problems.append(f"Plugin {implementation.plugin_name} failed in {hook}: {error}")
        return answers

    @cached_property
    def processes(self) -> "dict[str, Process]":
        return self._by_name("stoker_processes", "process")

    @cached_property
    def families(self) -> "dict[str, Family]":
        return self._by_name("stoker_families", "family")

    def process(self, name: "str | Process") -> "Process":
        return self._look_up(name, self.processes, "process") if isinstance(name, str) else name

    def family(self, name: "str | Family") -> "Family":
        return self._look_up(name, self.families, "family") if isinstance(name, str) else name

    def registry(self) -> "Registry":
        from stoker.runtime import StokerError

        for _, registry in reversed(self.call("stoker_registry")):
            return registry
        raise StokerError(" ".join(["No registry is installed. Reinstall Stoker.", *self.problems]))

    def _by_name(self, hook: str, noun: str) -> dict[str, Any]:
        offered: dict[str, Any] = {}
        owners: dict[str, str] = {}
        for plugin, items in self.call(hook):
            for item in items:
                if item.name in offered:
                    self.problems.append(
                        f"Plugin {plugin} declares the {noun} {item.name!r}, which {owners[item.name]} already "
                        "has; the first is used. Rename one of them."
                    )
                else:
                    offered[item.name], owners[item.name] = item, plugin
        return offered

    def _look_up(self, name: str, offered: Mapping[str, T], noun: str) -> T:
        from stoker.runtime import StokerError

        key = name.strip().lower().replace("-", "_")
        if key in offered:
            return offered[key]
        guesses = [f"Did you mean {guess!r}?" for guess in difflib.get_close_matches(key, offered, n=1)]
        installed = f"Installed: {', '.join(sorted(offered))}."
        raise StokerError(" ".join([f"There is no {noun} {name!r}.", *guesses, installed, *self.problems]))


@cache
def installed() -> Catalog:
    """The plugins of this Python environment."""
    catalog = Catalog()
    catalog.load_entry_points()
    return catalog
