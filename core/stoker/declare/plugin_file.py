"""A plugin that is one file, and is not installed.

The module is named after the file, with `_plugin` added if that name is taken. Its classes are sent to workers. It
cannot import the files beside it, and its commands are not added. A model that stores one of its classes with skops
predicts only after `load_plugin`, or once the file is installed under the same module name.
"""

import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import cloudpickle

from stoker.declare.family import Family
from stoker.declare.hook_checks import PluginFault


def import_file(path: Path) -> ModuleType:
    """Import the file. Its classes are pickled by value, because workers cannot import it."""
    if path.is_dir():
        raise PluginFault(f'It is a folder. Name a .py file, or install the package: pip install -e "{path.resolve()}"')
    if not path.is_file():
        raise PluginFault("There is no such file. Check the path.")
    if path.suffix.lower() != ".py":
        raise PluginFault("It is not a Python file. Name a .py file; `stoker new-plugin` writes one to start from.")
    path = path.resolve()
    module = ModuleType(_module_name(path))
    vars(module).update(__file__=str(path), STOKER_FILE=path)
    code = compile(path.read_bytes(), path, "exec")  # Importing could run stale bytecode after a quick edit.
    sys.modules[module.__name__] = module
    try:
        exec(code, vars(module))
    except BaseException:
        del sys.modules[module.__name__]
        raise
    cloudpickle.register_pickle_by_value(module)
    return module


def _module_name(path: Path) -> str:
    """The name that it would have if installed, which stored estimators refer to, unless another module has it."""
    name = re.sub(r"\W", "_", path.parent.name if path.stem == "__init__" else path.stem)
    while (origin := _origin_of(name)) and Path(origin).resolve() != path:
        name += "_plugin"
    return name


def _origin_of(name: str) -> str:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or name
    spec = find_spec(name)
    return (spec and spec.origin) or ""


def bound_to_file(module: ModuleType, families: list[Family]) -> Iterator[str]:
    """A warning for each family whose models will need this file's classes to predict."""
    for family in families:
        own = [name for name in family.trusted_types if name.rpartition(".")[0] == module.__name__]
        if own:
            yield (
                f"A model that uses the family {family.name} needs {', '.join(own)} from {module.STOKER_FILE.name} "
                "in order to predict. In Python, call stoker.load_plugin on the file first. For predict, serve and "
                f"the other commands, install it as a plugin whose module is named {module.__name__}. An estimator "
                "with to_form() needs neither."
            )
