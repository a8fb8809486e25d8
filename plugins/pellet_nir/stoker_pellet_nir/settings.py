"""Checks on estimators' settings, which users can give through a search space."""

from numbers import Integral

from stoker import StokerError


def check_whole(**settings: object) -> None:
    """Refuse a setting that is neither None nor a positive whole number."""
    for name, value in settings.items():
        if value is not None and not (isinstance(value, Integral) and int(value) > 0):
            raise StokerError(f"{name} must be a whole number from 1, not {value!r}.")
