from dataclasses import replace

import numpy as np
import pytest

import stoker
from stoker.ensemble import assembly
from stoker.ensemble.compaction import SHARE_OF_HALF_WIDTH
from stoker.ensemble.spectral_compaction import with_short_kernels
from stoker.runtime.forms import Kernel
from stoker.runtime.parts import parts_of
from stoker_pellet_nir.simulator import example


def kernels(model):
    return [part for member in model.members for part in parts_of(member.form) if isinstance(part, Kernel)]


def support_rows(model):
    return sum(len(kernel.support) for kernel in kernels(model))


@pytest.fixture(scope="module")
def training():
    """The trained model, and the same before it was shortened."""
    whole, table = [], example(90, 0)
    table = table[[*table.columns[:5], *table.columns[5::4]]]
    options = {"families": ["pls", "spectral_kernels"], "workers": 1, "register": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assembly, "with_short_kernels", lambda model: whole.append(model) or with_short_kernels(model))
        return stoker.train("pellet_nir", table, **options).model, whole[0]


def test_short_kernels_stay_within_their_share_of_the_interval_on_new_spectra(training):
    (short, whole), new = training, example(300, 7)
    assert 0 < support_rows(short) < 0.7 * support_rows(whole)
    before, after = whole.predict(new), short.predict(new)
    for name in (column.name for column in whole.targets):
        shares = (after[name] - before[name]) / (before[f"{name}_high"] - before[name])
        assert 0 < np.sqrt((shares**2).mean()) < SHARE_OF_HALF_WIDTH


def test_a_short_kernel_gives_the_same_far_from_all_training_spectra(training):
    for short, whole in zip(*map(kernels, training), strict=True):
        far = np.full((1, whole.support.shape[1]), 100.0)
        np.testing.assert_allclose(short.predict(far), whole.predict(far))


@pytest.mark.parametrize("width", [1e-7, 0.0, np.inf])
def test_kernels_stay_whole_where_the_interval_is_too_narrow_or_unknown(training, width):
    whole = training[1]
    heads = [replace(head, unseen=replace(head.unseen, width=width)) for head in whole.heads]
    assert support_rows(with_short_kernels(replace(whole, heads=heads))) == support_rows(whole)
