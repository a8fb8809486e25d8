"""How near `adjust` brings a model to one trained on the other instrument, on Eigenvector's corn.

    python benchmarks/adjusting.py corn.mat

80 samples were scanned on three instruments. In each of four folds, models are trained on 60 samples; 15 of those,
drawn at random, adjust the model to another instrument; and the other 20 are predicted there.
"""

import sys
from itertools import permutations

import numpy as np
import pandas as pd
import scipy.io

import stoker

INSTRUMENTS = ("m5", "mp5", "mp6")
TARGETS = ["water", "oil", "protein", "starch"]
FOLDS, SAMPLES = 4, 15


def errors(path: str) -> pd.DataFrame:
    """The RMSE for each pair of instruments: as trained, adjusted, and trained on the second."""
    stored, random = scipy.io.loadmat(path), np.random.default_rng(0)
    values = pd.DataFrame(stored["propvals"]["data"][0, 0], columns=TARGETS)
    bands = range(1100, 2500, 2)
    data = {key: values.join(pd.DataFrame(stored[f"{key}spec"]["data"][0, 0], columns=bands)) for key in INSTRUMENTS}
    squares, fold = [], random.permutation(len(values)) % FOLDS
    for test in (fold == k for k in range(FOLDS)):
        models = {
            key: stoker.train("pellet_nir", data[key][~test], targets=TARGETS, workers=1, register=False).model
            for key in data
        }
        samples = random.choice(np.flatnonzero(~test), SAMPLES, replace=False)
        for first, second in permutations(INSTRUMENTS, 2):
            adjusted = stoker.adjust(models[first], data[second].iloc[samples], register=False).model
            for kind, model in (("before", models[first]), ("adjusted", adjusted), ("own", models[second])):
                misses = model.predict(data[second][test])[TARGETS] - values[test]
                squares.append({"pair": f"{first} to {second}", "kind": kind, **(misses**2).mean()})
    return pd.DataFrame(squares).groupby(["kind", "pair"]).mean() ** 0.5


if __name__ == "__main__":
    rmse = errors(sys.argv[1])
    before, after = (rmse.loc[kind] / rmse.loc["own"] for kind in ("before", "adjusted"))
    print("RMSE over that of a model trained on the second instrument; the means are geometric.\n")
    print(f"| Instruments | Mean before | Mean after | {' | '.join(TARGETS)} |\n|---|{'--:|' * (2 + len(TARGETS))}")
    for pair, ratios in after.iterrows():
        means = (np.exp(np.log(each).mean()) for each in (before.loc[pair], ratios))
        print(f"| {pair} | {' | '.join(f'{ratio:.2f}' for ratio in (*means, *ratios))} |")
    print(f"\n{rmse.drop('before').round(3)}", file=sys.stderr)
