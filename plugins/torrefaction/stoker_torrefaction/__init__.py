"""Torrefaction: back-propagation networks, with starting weights from a genetic algorithm."""

import stoker

STOKER_API = 1


@stoker.hookimpl
def stoker_processes() -> "list[stoker.Process]":
    from .process import TORREFACTION

    return [TORREFACTION]


@stoker.hookimpl
def stoker_families() -> "list[stoker.Family]":
    from .families import BPNN, GA_BPNN

    return [BPNN, GA_BPNN]
