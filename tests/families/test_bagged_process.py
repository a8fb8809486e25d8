import numpy as np

from stoker import Context
from stoker.families.bagged_process import BaggedProcess
from stoker.families.gaussian_process import GaussianProcess


def test_bags_keep_every_setting_and_average_ordinary_processes(studies):
    frame, roles = studies(groups=6, runs=5), ["composition"] * 3 + ["operator"] * 2
    x, y, rows = frame.iloc[:, :5].to_numpy(), frame["y"].to_numpy(), np.arange(30)
    bagged = BaggedProcess(bags=3, random_state=0).fit(x, y, Context(rows, rows // 5, roles=roles))
    subsets = [form.steps[0].columns for form in bagged.form_.forms]
    assert sorted(map(tuple, subsets)) == [(0, 1, 3, 4), (0, 2, 3, 4), (1, 2, 3, 4)]

    context = Context(rows, rows // 5, roles=roles[1:])
    each = [GaussianProcess(random_state=0).fit(x[:, kept], y, context).predict(x[:, kept] + 0.3) for kept in subsets]
    np.testing.assert_allclose(bagged.predict(x + 0.3), np.mean(each, axis=0))
