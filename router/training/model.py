"""Linear heads over hashed features and word vectors, folded into one table for the gateway."""

from dataclasses import dataclass

import numpy as np
from encoder import Floats, Vocabulary
from features import Extractor, Lexicon
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

DIMENSIONS = 320
MAX_STEPS = 150
MIN_TEXTS_PER_FEATURE = 3


@dataclass(frozen=True)
class Settings:
    penalty: float  # On the squared weights, against a loss that is summed over the rows.
    vector_scale: float  # The higher, the more a head leans on the vectors and less on hashes.


@dataclass(frozen=True)
class Inputs:
    hashed: sparse.csr_matrix
    vectors: Floats  # For each role, the weighted sum of the words' vectors.

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Inputs":
        return Inputs(self.hashed[rows], self.vectors[rows])

    def followed_by(self, other: "Inputs") -> "Inputs":
        hashed = sparse.vstack([self.hashed, other.hashed], format="csr")
        return Inputs(hashed, np.vstack([self.vectors, other.vectors]))


@dataclass(frozen=True)
class Head:
    hashed: Floats
    vectors: Floats
    bias: Floats

    def apply(self, inputs: Inputs) -> Floats:
        outputs: Floats = inputs.hashed @ self.hashed + inputs.vectors @ self.vectors + self.bias
        return outputs

    def mapped(self, matrix: Floats) -> "Head":
        """The head whose outputs are this one's, times `matrix`."""
        return Head(self.hashed @ matrix, self.vectors @ matrix, self.bias @ matrix)


class Space:
    """The lexicon, and a short vector for each of its entries."""

    def __init__(self, extractor: Extractor, vocabulary: Vocabulary) -> None:
        hashes = np.array([extractor.piece_hash(p) for p in vocabulary.pieces], dtype=np.uint32)
        sorted_hashes, kept = np.unique(hashes, return_index=True)
        self.extractor = extractor
        self.lexicon = Lexicon(sorted_hashes)
        self.vectors = principal_components(vocabulary.vectors[kept])

    def inputs(self, texts: list[str]) -> Inputs:
        matrix = self.extractor.extract(texts, self.lexicon)
        first, roles = self.extractor.hashed_rows, self.extractor.role_count
        sums = [matrix[:, first + role :: roles] @ self.vectors for role in range(roles)]
        return Inputs(matrix[:, :first], np.hstack(sums))

    def table(self, head: Head) -> Floats:
        """A head is linear, so a word's vector can be replaced by its effect on each output."""
        by_role = [
            self.vectors @ part for part in np.split(head.vectors, self.extractor.role_count)
        ]
        entries = np.stack(by_role, axis=1).reshape(-1, len(head.bias))
        return np.vstack([head.hashed, entries])


def principal_components(vectors: Floats) -> Floats:
    """Half whitened: the few strongest directions would otherwise drown the rest."""
    centred = vectors - vectors.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ (directions[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25)
    scaled: Floats = reduced / np.linalg.norm(reduced, axis=1).mean()
    return scaled


def fit(inputs: Inputs, targets: Floats, weights: NDArray[np.float64], settings: Settings) -> Head:
    """Logistic regression if `targets` has a column for each class, or ridge if it has one."""
    used = np.flatnonzero(np.bincount(inputs.hashed.indices) >= MIN_TEXTS_PER_FEATURE)
    hashed = inputs.hashed[:, used]
    centre = inputs.vectors.mean(axis=0)
    vectors = (inputs.vectors - centre) * np.float32(settings.vector_scale)
    outputs = targets.shape[1]
    row_weights = weights.astype(np.float32)[:, None]

    def unpack(flat: NDArray[np.float64]) -> Head:
        table = flat.astype(np.float32).reshape(-1, outputs)
        return Head(table[: len(used)], table[len(used) : -1], table[-1])

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        losses, slopes = errors(unpack(flat).apply(Inputs(hashed, vectors)), targets)
        slopes *= row_weights
        gradient = np.vstack([hashed.T @ slopes, vectors.T @ slopes, slopes.sum(axis=0)]).ravel()
        loss = (losses * row_weights).sum(dtype=np.float64) + settings.penalty * (flat @ flat) / 2
        return loss, gradient + settings.penalty * flat

    start = np.zeros((len(used) + vectors.shape[1] + 1) * outputs)
    options = {"maxiter": MAX_STEPS, "maxcor": 5, "ftol": 1e-5}
    found = unpack(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    )
    all_hashed = np.zeros((inputs.hashed.shape[1], outputs), dtype=np.float32)
    all_hashed[used] = found.hashed
    on_vectors = found.vectors * np.float32(settings.vector_scale)
    return Head(all_hashed, on_vectors, found.bias - centre @ on_vectors)


def errors(outputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The loss, and its slope in each output."""
    if targets.shape[1] == 1:
        misses: Floats = outputs - targets
        return misses * misses / np.float32(2), misses
    log_shares: Floats = log_softmax(outputs, axis=1)
    return -log_shares * targets, np.exp(log_shares) - targets
