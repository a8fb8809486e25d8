"""`report`, `optimize` and `suggest`, beside plain scripts on scikit-learn, SciPy and Matplotlib. Simulated data.

Stoker has its default blend for six targets. The scripts get a fitted 100-tree forest and its held-out predictions
for nothing, and check no interval or domain.
"""

import sys
import tempfile
from pathlib import Path

import joblib
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_predict
from timing import STOKER, Comparison, best_time, command, show

import stoker

LOAD = """
import sys, joblib, numpy as np
forest, x, y, held = joblib.load(sys.argv[1])
"""
PLAIN = {
    "report": """
import io
from matplotlib.figure import Figure
from sklearn.inspection import permutation_importance
from sklearn.metrics import root_mean_squared_error

def errors(model, x, y):
    return dict(zip(y, -root_mean_squared_error(y, model.predict(x), multioutput="raw_values")))

rows = x.sample(min(len(x), 200), random_state=0).index
importance = permutation_importance(forest, x.loc[rows], y.loc[rows], scoring=errors, n_repeats=1)
page = io.StringIO()
for t, name in enumerate(y):
    figure = Figure((16, 8), layout="constrained")
    axes = figure.subplots(2, 4).ravel()
    for panel in axes[:2]:
        panel.errorbar(y[name], held[:, t], 1.645 * np.std(held[:, t] - y[name]), fmt="o")
    axes[2].scatter(held[:, t], held[:, t] - y[name])
    axes[3].plot(np.arange(9), np.ones(9), "o")
    axes[4].barh(x.columns, importance[name].importances_mean)
    for panel, j in zip(axes[5:], np.argsort(-importance[name].importances_mean)):
        runs = x.iloc[[0] * 21].copy()
        runs.iloc[:, j] = np.linspace(x.iloc[:, j].min(), x.iloc[:, j].max(), 21)
        panel.plot(runs.iloc[:, j], forest.predict(runs)[:, t])
    for panel in axes:
        panel.set(xlabel="x", ylabel=name)
    figure.savefig(page, format="svg")
""",
    "optimize": """
from scipy.optimize import differential_evolution

def loss(settings):
    runs = x.iloc[[0] * settings.shape[1]].copy()
    runs.iloc[:, :2] = settings.T
    predicted = forest.predict(runs)
    return 1e3 * np.maximum(22 - predicted[:, 3], 0) - predicted[:, 5]

differential_evolution(loss, [(200, 300), (10, 90)], vectorized=True, updating="deferred", polish=False, tol=1e-4)
""",
    "suggest": """
import warnings
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
z = ((x - x.mean()) / x.std()).to_numpy()
pool = z[random.integers(len(z), size=1300)]
pool[:, :2] = random.uniform(z[:, :2].min(axis=0), z[:, :2].max(axis=0), (1300, 2))
kernel = ConstantKernel() * Matern(np.full(z.shape[1], 3.0)) + WhiteKernel(0.05)
kernels = [GaussianProcessRegressor(kernel, normalize_y=True).fit(z[:150], y[name][:150]).kernel_ for name in y]
seen = z[:1000]
for _ in range(5):
    fits = [GaussianProcessRegressor(k, optimizer=None).fit(seen, np.zeros(len(seen))) for k in kernels]
    seen = np.vstack([seen, pool[np.argmax(sum(fit.predict(pool, return_std=True)[1] for fit in fits))]])
""",
}
TASK = {"maximize": "energy_yield", "require": "hhv >= 22", "feedstock": "pine"}
PEER, ROWS = "plain script", 522


def jobs(model: stoker.Model, folder: Path) -> list[Comparison]:
    data = stoker.example("torrefaction", ROWS, 1)
    x, y = data.iloc[:, 1:-6], data.iloc[:, -6:]
    forest = ExtraTreesRegressor(random_state=0).fit(x, y)
    held = cross_val_predict(ExtraTreesRegressor(10, random_state=0), x, y, cv=2)
    joblib.dump((forest, x, y, held), plain := folder / "plain.joblib")
    model.save(path := folder / "model.stoker")
    calls = {
        "report": (lambda: stoker.report(model, folder / "report.html"), ["-o", folder / "report.html"]),
        "optimize": (lambda: stoker.optimize(model, **TASK), [f"--{key}={value}" for key, value in TASK.items()]),
        "suggest": (lambda: stoker.suggest(model), []),
    }
    results = []
    for job, (call, options) in calls.items():
        given = {"np": sys.modules["numpy"], "forest": forest, "x": x, "y": y, "held": held}
        repeats = 3 if job == "optimize" else 1
        peer = best_time(lambda job=job, given=given: exec(PLAIN[job], given), repeats)
        results.append(Comparison(f"{job}, {ROWS} rows, Python", best_time(call, repeats), PEER, peer))
        seconds, megabytes = command(STOKER, job, path, *options, repeats=1)
        peer = command(sys.executable, "-c", LOAD + PLAIN[job], plain, repeats=1)[0]
        results.append(Comparison(f"{job}, {ROWS} rows, command line", seconds, PEER, peer, megabytes=megabytes))
    return results


def run() -> list[Comparison]:
    model = stoker.train("torrefaction", stoker.example("torrefaction", ROWS, 1), register=False).model
    stoker.report(model)  # Neither side is charged in Python for importing Matplotlib.
    with tempfile.TemporaryDirectory() as folder:
        return jobs(model, Path(folder))


if __name__ == "__main__":
    show(run())
