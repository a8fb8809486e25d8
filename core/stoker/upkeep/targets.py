"""Choosing some of a model's targets."""

from collections.abc import Sequence

from stoker.runtime import Predictor, StokerError


def chosen_targets(model: Predictor, names: str | Sequence[str] | None) -> list[int]:
    """The positions of targets named as in the model or in its training file; all of them if none is named."""
    spellings = {s.casefold(): t for t, c in enumerate(model.targets) for s in (c.header, c.label, c.name) if s}
    chosen = set()
    for name in [names] if isinstance(names, str) else names or ():
        if name.strip().casefold() not in spellings:
            known = ", ".join(column.name for column in model.targets)
            raise StokerError(f"The model has no target {name!r}. Its targets are {known}.")
        chosen.add(spellings[name.strip().casefold()])
    return sorted(chosen) or list(range(len(model.targets)))
