"""The arithmetic of networks with one hidden layer. Each row of an array of genes is one network."""

from collections.abc import Iterator

import numpy as np

from stoker.runtime import Array
from stoker.runtime.forms import Linear, Network

LEARNING_RATE = 0.07
_MEMORY = (0.9, 0.97)
"""Adam's β₁ and β₂."""


class TrainingProblem:
    """Standardised training rows, and the networks of one size that could fit them. A NaN in y counts for nothing.

    The genes go unit by unit: a hidden unit's input weights, its threshold and its output weights. So a crossover
    that exchanges a run of genes exchanges whole units. The outputs' thresholds come last. That makes the paper's
    13X + 6 for six inputs, X hidden units and six outputs.

    Args:
        x: (rows, inputs).
        y: (rows, outputs).
        hidden: The number of hidden units.
        decays: The penalty on the squared weights from each input, and last that on the output weights.
        dtype: Single precision is far finer than any measurement, and nearly halves the time.
    """

    def __init__(self, x: Array, y: Array, hidden: int, decays: Array, dtype: type = np.float32) -> None:
        self.hidden, self.inputs, self.outputs = hidden, x.shape[1], y.shape[1]
        # Rows run along the last axis, where NumPy's loops are longest.
        self.x: Array = np.vstack([x.T, np.ones(len(x))]).astype(dtype, order="C")
        self.y: Array = np.nan_to_num(y.T).astype(dtype, order="C")
        self._gaps = np.flatnonzero(np.isnan(y.T))
        self.count = max(y.size - len(self._gaps), 1)
        self.size = hidden * (self.inputs + 1 + self.outputs) + self.outputs
        self._rows = np.ascontiguousarray(self.x.T)
        self._decays: Array = np.zeros(self.size, dtype)
        first, second, _ = self.layers(self._decays[None])
        first[..., :-1], second[:] = decays[:-1], decays[-1]

    def layers(self, genes: Array) -> tuple[Array, Array, Array]:
        """Views of (networks, hidden, inputs + 1), (networks, hidden, outputs), and the outputs' thresholds."""
        units = genes[:, : -self.outputs].reshape(len(genes), self.hidden, -1)
        return units[..., : self.inputs + 1], units[..., self.inputs + 1 :], genes[:, -self.outputs :]

    def random_genes(self, networks: int, rng: np.random.Generator) -> Array:
        """Networks whose units are neither idle nor saturated."""
        genes = rng.standard_normal((networks, self.size), dtype=np.float32)
        first, second, thresholds = self.layers(genes)
        first *= (self.inputs + 1) ** -0.5
        second *= 0.5 * self.hidden**-0.5
        thresholds[:] = 0.0
        return genes

    def widened(self, genes: Array, added: int, value: float) -> Array:
        """The genes of networks that lack the last `added` inputs, with this `value` for the weights from those."""
        units = genes[:, : -self.outputs].reshape(len(genes), self.hidden, -1)
        units = np.insert(units, [self.inputs - added] * added, value, axis=2)
        return np.hstack([units.reshape(len(genes), -1), genes[:, -self.outputs :]])

    def errors(self, genes: Array) -> Array:
        """The mean squared error of every network, all at once."""
        residuals = self._forward(*self.layers(genes))[1].reshape(len(genes), -1)
        return np.vecdot(residuals, residuals) / self.count

    def losses(self, genes: Array) -> Array:
        """What back-propagation minimises: `errors`, plus the penalty on the weights for each measured value."""
        return self.errors(genes) + (genes * genes) @ self._decays / self.count

    def gradients(self, genes: Array) -> Array:
        """The gradients of `losses`, times half the number of measured values."""
        return next(self._gradients(genes))

    def back_propagate(self, genes: Array, steps: int, live: Array | None = None) -> Array:
        """Descend from every network at once by Adam. Genes that are not `live` stay as they are."""
        genes, (short, long) = genes.astype(self.x.dtype), _MEMORY
        total, squares = np.zeros_like(genes), np.zeros_like(genes)  # Adam's two means, each over its 1 - β.
        for step, gradients in zip(range(1, steps + 1), self._gradients(genes), strict=False):
            if live is not None:
                gradients *= live
            total *= short
            total += gradients
            squares *= long
            squares += np.square(gradients, out=gradients)
            # The rate falls to zero over the second half, so that the weights settle.
            rate = LEARNING_RATE * min(1.0, 2 * (1 - step / (steps + 1)))
            rate *= (1 - short) / (1 - short**step) * ((1 - long**step) / (1 - long)) ** 0.5
            genes -= rate * total / (np.sqrt(squares) + 1e-4 / (1 - long) ** 0.5)
        return genes

    def to_form(self, genes: Array, centre: Array, spread: Array) -> Network:
        """The networks' mean, as one wider network. The targets' `centre` and `spread` undo the z-scores."""
        first, second, thresholds = self.layers(genes.astype(float))
        first, second = first.reshape(-1, self.inputs + 1), second.reshape(-1, self.outputs) / len(genes)
        output = Linear(second * spread, thresholds.mean(axis=0) * spread + centre)
        return Network([Linear(first[:, :-1].T.copy(), first[:, -1].copy()), output])

    def _gradients(self, genes: Array) -> Iterator[Array]:
        """`gradients` for the `genes` as they are at each call, in one array that is written over."""
        layers, gradients = self.layers(genes), np.empty_like(genes)
        (first, second, thresholds), weights = self.layers(gradients), layers[1]
        while True:
            units, residuals = self._forward(*layers)
            np.matmul(residuals, self.x[-1], out=thresholds)
            np.matmul(units, residuals.mT, out=second)
            slopes = np.subtract(1, np.square(units, out=units), out=units)
            # With one output the product has rank one, which BLAS does slowly.
            slopes *= residuals if self.outputs == 1 else weights @ residuals
            sums = (slopes.reshape(-1, len(self._rows)) @ self._rows).reshape(first.shape)
            first[:] = sums * weights if self.outputs == 1 else sums
            gradients += genes * self._decays
            yield gradients

    def _forward(self, first: Array, second: Array, thresholds: Array) -> tuple[Array, Array]:
        """The hidden units, (networks, hidden, rows), and the residuals, (networks, outputs, rows)."""
        units = first.reshape(-1, len(self.x)) @ self.x
        units = np.tanh(units, out=units).reshape(len(first), self.hidden, -1)
        residuals = second.mT @ units
        residuals += thresholds[..., None]
        residuals -= self.y
        if len(self._gaps):
            residuals.reshape(len(first), -1)[:, self._gaps] = 0.0
        return units, residuals
