"""The mean of Gaussian processes that each see a part of the columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker.declare.family import Context
from stoker.families.gaussian_process import GaussianProcess
from stoker.runtime.forms import Chain, Form, Sum
from stoker.runtime.parts import Array
from stoker.runtime.steps import Select


@dataclass(eq=False, repr=False)
class BaggedProcess(GaussianProcess):
    """A `GaussianProcess`, or the mean of several `bags`. Each has every setting, and `feature_share` of the rest.

    A few dozen feedstocks cannot tell which of their many analyses matter, so one process trusts some by chance.
    """

    bags: int = 1
    feature_share: float = 0.6

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        if self.bags < 2:
            return super().fit_form(x, y, context)
        random = np.random.default_rng(self.random_state)
        optional = np.flatnonzero(~np.isin(context.roles, ["operator", "category"]))
        dropped = min(round((1 - self.feature_share) * len(optional)), x.shape[1] - 1)
        forms: list[Form] = []
        absences = np.zeros(len(optional))
        for _ in range(self.bags if dropped else 1):
            absent = np.argsort(absences + random.random(len(optional)))[:dropped]  # The columns take turns.
            absences[absent] += 1
            kept = np.setdiff1d(np.arange(x.shape[1]), optional[absent])
            names, roles = ([each[j] for j in kept if each] for each in (context.names, context.roles))
            own = replace(context, names=names, roles=roles, directions=None)
            forms.append(Chain([Select(kept)], super().fit_form(x[:, kept], y, own)))
        return Sum(forms, np.full(len(forms), 1 / len(forms)))

    def describe(self) -> dict[str, Any]:
        described = super().describe()
        return described if self.bags < 2 else {"note": described["note"]}  # The rest is the last bag's alone.
