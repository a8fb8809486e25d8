"""What identifies the data and the code behind a model."""

import platform
from functools import cache
from importlib.metadata import entry_points, version

from stoker.match.dataset import Dataset
from stoker.search.journal import fingerprint

_LIBRARIES = ("stoker", "numpy", "pandas", "scipy", "scikit-learn", "optuna", "deap", "mlflow")


def data_hash(data: Dataset) -> str:
    """SHA-256 of the values as they were read, so that saving the same table in another format keeps it."""
    names = [column.label for column in (*data.inputs, *data.targets)]
    labels = [each and list(each.values) for each in (data.sample, data.group)]
    return fingerprint([names, data.spectrum, data.x, data.y, labels, data.time])


@cache
def package_versions() -> dict[str, str]:
    """Python, the libraries that shape a result, and every installed plugin."""
    plugins = {entry.dist.name: entry.dist.version for entry in entry_points(group="stoker") if entry.dist}
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES} | plugins
