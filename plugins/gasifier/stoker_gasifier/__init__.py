"""Gasification: LASSO-reduced linear and quadratic models."""

import stoker

STOKER_API = 1


@stoker.hookimpl
def stoker_processes() -> "list[stoker.Process]":
    from .process import GASIFIER

    return [GASIFIER]
