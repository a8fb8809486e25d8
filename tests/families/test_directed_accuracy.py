import numpy as np
import pytest

import stoker


@pytest.mark.parametrize("family", ["ridge", "extra_trees"])
def test_a_declared_direction_holds_without_costing_the_fit(family):
    runs, new = stoker.example("torrefaction", 200, seed=3), stoker.example("torrefaction", 300, seed=4)
    model = stoker.train("torrefaction", runs, targets="mass_yield", families=family, tune=False, register=False).model
    errors = model.predict(new)["mass_yield"] - new["mass_yield [%]"]
    assert np.sqrt(np.mean(errors**2)) < 0.2 * new["mass_yield [%]"].std()

    hotter = new.iloc[[0] * 40].assign(**{"temperature [degC]": np.linspace(180, 350, 40)})
    assert (np.diff(model.predict(hotter)["mass_yield"]) <= 1e-9).all()
