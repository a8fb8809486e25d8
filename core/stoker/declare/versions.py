"""The versions of Stoker, its plugins and its libraries."""

import platform
from functools import cache

__version__ = "0.2.0"
_LIBRARIES = ("stoker", "numpy", "pandas", "scipy", "scikit-learn", "optuna", "deap", "mlflow")


@cache
def package_versions() -> dict[str, str]:
    """Python, the libraries that shape a result, and every installed plugin."""
    from importlib.metadata import entry_points, version

    plugins = {entry.dist.name: entry.dist.version for entry in entry_points(group="stoker") if entry.dist}
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES} | plugins
