"""Torrefaction: back-propagation networks, with starting weights from a genetic algorithm."""

from typing import TYPE_CHECKING

import stoker

if TYPE_CHECKING:
    from stoker.declare.figure import FigureMaker

STOKER_API = 1


@stoker.hookimpl
def stoker_processes() -> "list[stoker.Process]":
    from .process import TORREFACTION

    return [TORREFACTION]


@stoker.hookimpl
def stoker_families() -> "list[stoker.Family]":
    from .families import BPNN, GA_BPNN

    return [BPNN, GA_BPNN]


@stoker.hookimpl
def stoker_figures() -> "list[FigureMaker]":
    from .figures import correlations, distributions, ga_convergence, van_krevelen

    return [distributions, correlations, van_krevelen, ga_convergence]
