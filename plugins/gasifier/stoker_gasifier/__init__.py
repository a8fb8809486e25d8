"""Gasification: LASSO-reduced linear and quadratic models."""

import stoker

STOKER_API = 1


@stoker.hookimpl
def stoker_processes() -> "list[stoker.Process]":
    from .process import GASIFIER

    return [GASIFIER]


@stoker.hookimpl
def stoker_families() -> "list[stoker.Family]":
    from .families import LASSO_LINEAR, LASSO_QUADRATIC, LINEAR

    return [LINEAR, LASSO_LINEAR, LASSO_QUADRATIC]
