"""Linear heads over sparse features and word vectors."""

from dataclasses import dataclass

import numpy as np
from encoder import Floats
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

MAX_STEPS = 400
MIN_TEXTS_PER_FEATURE = 3


@dataclass(frozen=True)
class Settings:
    penalty: float  # On the squared weights, against a loss that is summed over the rows.
    vector_scale: float  # The higher, the more a head leans on the vectors and less on counts.


@dataclass(frozen=True)
class Inputs:
    counts: sparse.csr_matrix  # Of hashed features, and then for each role of landmarks.
    vectors: Floats  # For each role, the weighted sum of the words' vectors.

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Inputs":
        return Inputs(self.counts[rows], self.vectors[rows])

    def followed_by(self, other: "Inputs") -> "Inputs":
        counts = sparse.vstack([self.counts, other.counts], format="csr")
        return Inputs(counts, np.vstack([self.vectors, other.vectors]))


@dataclass(frozen=True)
class Head:
    counts: Floats
    vectors: Floats
    bias: Floats

    def apply(self, inputs: Inputs) -> Floats:
        outputs: Floats = inputs.counts @ self.counts + inputs.vectors @ self.vectors + self.bias
        return outputs

    def mapped(self, matrix: Floats) -> "Head":
        """The head whose outputs are this one's, times `matrix`."""
        return Head(self.counts @ matrix, self.vectors @ matrix, self.bias @ matrix)


def fit(inputs: Inputs, targets: Floats, weights: NDArray[np.float64], settings: Settings) -> Head:
    """Logistic regression if `targets` has a column for each class, or ridge if it has one."""
    used = np.flatnonzero(np.bincount(inputs.counts.indices) >= MIN_TEXTS_PER_FEATURE)
    counts = inputs.counts[:, used]
    centre = inputs.vectors.mean(axis=0)
    vectors = (inputs.vectors - centre) * np.float32(settings.vector_scale)
    outputs = targets.shape[1]
    row_weights = weights.astype(np.float32)[:, None]

    def unpack(flat: NDArray[np.float64]) -> Head:
        table = flat.astype(np.float32).reshape(-1, outputs)
        return Head(table[: len(used)], table[len(used) : -1], table[-1])

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        losses, slopes = errors(unpack(flat).apply(Inputs(counts, vectors)), targets)
        slopes *= row_weights
        gradient = np.vstack([counts.T @ slopes, vectors.T @ slopes, slopes.sum(axis=0)]).ravel()
        loss = (losses * row_weights).sum(dtype=np.float64) + settings.penalty * (flat @ flat) / 2
        return loss, gradient + settings.penalty * flat

    start = np.zeros((len(used) + vectors.shape[1] + 1) * outputs)
    options = {"maxiter": MAX_STEPS, "maxcor": 5, "ftol": 1e-5}
    found = unpack(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    )
    all_counts = np.zeros((inputs.counts.shape[1], outputs), dtype=np.float32)
    all_counts[used] = found.counts
    on_vectors = found.vectors * np.float32(settings.vector_scale)
    return Head(all_counts, on_vectors, found.bias - centre @ on_vectors)


def errors(outputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The loss, and its slope in each output."""
    if targets.shape[1] == 1:
        misses: Floats = outputs - targets
        return misses * misses / np.float32(2), misses
    log_shares: Floats = log_softmax(outputs, axis=1)
    return -log_shares * targets, np.exp(log_shares) - targets
