"""Stoker: tuned, honestly scored and versioned models of biomass processes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stoker.decide.optimizing import optimize as optimize
    from stoker.decide.suggesting import suggest as suggest
    from stoker.declare.family import Context as Context
    from stoker.declare.family import Family as Family
    from stoker.declare.family import Shape as Shape
    from stoker.declare.figure import Figure as Figure
    from stoker.declare.process import GENERAL_FAMILIES as GENERAL_FAMILIES
    from stoker.declare.process import Input as Input
    from stoker.declare.process import Process as Process
    from stoker.declare.process import PublicData as PublicData
    from stoker.declare.process import Target as Target
    from stoker.examples import download as download
    from stoker.examples import example as example
    from stoker.exporting import export as export
    from stoker.families.base import FormRegressor as FormRegressor
    from stoker.hookspecs import hookimpl as hookimpl
    from stoker.listing import describe_process as describe_process
    from stoker.listing import processes as processes
    from stoker.match.checking import check as check
    from stoker.match.templates import template as template
    from stoker.model import Model as Model
    from stoker.model import load as load
    from stoker.plugins import load_plugin as load_plugin
    from stoker.reporting import report as report
    from stoker.runtime import StokerError as StokerError
    from stoker.scaffold import new_plugin as new_plugin
    from stoker.serving import serve as serve
    from stoker.touring import demo as demo
    from stoker.training import Result as Result
    from stoker.training import train as train
    from stoker.upkeep.adjusting import adjust as adjust
    from stoker.upkeep.monitoring import monitor as monitor

__version__ = "0.1.0"

# Names are imported on first use, so that predicting never pays for the training libraries.
_HOMES = {
    "Context": "declare.family",
    "Family": "declare.family",
    "Figure": "declare.figure",
    "FormRegressor": "families.base",
    "GENERAL_FAMILIES": "declare.process",
    "Input": "declare.process",
    "Model": "model",
    "Process": "declare.process",
    "PublicData": "declare.process",
    "Result": "training",
    "Shape": "declare.family",
    "StokerError": "runtime",
    "Target": "declare.process",
    "adjust": "upkeep.adjusting",
    "check": "match.checking",
    "demo": "touring",
    "describe_process": "listing",
    "download": "examples",
    "example": "examples",
    "export": "exporting",
    "hookimpl": "hookspecs",
    "load": "model",
    "load_plugin": "plugins",
    "monitor": "upkeep.monitoring",
    "new_plugin": "scaffold",
    "optimize": "decide.optimizing",
    "processes": "listing",
    "report": "reporting",
    "serve": "serving",
    "suggest": "decide.suggesting",
    "template": "match.templates",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stoker' has no attribute {name!r}")
    return getattr(import_module(f"stoker.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
