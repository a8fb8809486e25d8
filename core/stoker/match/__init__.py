"""Giving a table's columns their meaning, for training and for prediction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stoker.match.building import build_dataset as build_dataset


def __getattr__(name: str) -> Any:
    # Predicting imports this package too, and must not pay for what only training needs.
    if name != "build_dataset":
        raise AttributeError(f"module 'stoker.match' has no attribute {name!r}")
    return import_module("stoker.match.building").build_dataset
