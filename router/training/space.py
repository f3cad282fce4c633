"""Turns texts into the inputs of the heads, and a head into the table that the gateway reads."""

import numpy as np
from encoder import Floats, Vocabulary
from features import Extractor, Lexicon
from model import Head, Inputs
from numpy.typing import NDArray
from scipy import sparse

DIMENSIONS = 320
VIEW_WEIGHT = 0.77

MIN_USES_OF_LANDMARK = 4
NEIGHBOURS = 24
MIN_LIKENESS = 0.25
# A word that is far from every landmark stays faint.
MIN_NORM = 0.2
NEIGHBOUR_WEIGHT = 2
ROWS_AT_A_TIME = 2048


class Space:
    """The lexicon, and for each of its entries a vector and its nearest landmarks.

    Landmarks are the entries that `texts` use often. A direction among the vectors cannot single
    out a few words such as "poem" and its translations, while a landmark can.
    """

    def __init__(self, extractor: Extractor, vocabulary: Vocabulary, texts: list[str]) -> None:
        hashes = np.array([extractor.piece_hash(p) for p in vocabulary.pieces], dtype=np.uint32)
        sorted_hashes, kept = np.unique(hashes, return_index=True)
        self.extractor = extractor
        self.lexicon = Lexicon(sorted_hashes)
        views = [principal_components(v[kept]) for v in (vocabulary.outputs, vocabulary.embeddings)]
        self.vectors = np.hstack(views) * np.float32(VIEW_WEIGHT)
        topics = self._by_role(extractor.extract(texts, self.lexicon))[0]
        landmarks = np.flatnonzero(np.bincount(topics.indices) >= MIN_USES_OF_LANDMARK)
        self.neighbours = nearest(self.vectors, landmarks) * NEIGHBOUR_WEIGHT

    def inputs(self, texts: list[str]) -> Inputs:
        matrix = self.extractor.extract(texts, self.lexicon)
        roles = self._by_role(matrix)
        hashed = matrix[:, : self.extractor.hashed_rows]
        counts = sparse.hstack([hashed, *(role @ self.neighbours for role in roles)], format="csr")
        return Inputs(counts, np.hstack([role @ self.vectors for role in roles]))

    def table(self, head: Head) -> Floats:
        """A head is linear, so all that is known of a word folds into its effect on each output."""
        hashed, on_landmarks = np.split(head.counts, [self.extractor.hashed_rows])
        roles = self.extractor.role_count
        parts = zip(np.split(head.vectors, roles), np.split(on_landmarks, roles), strict=True)
        by_role = [self.vectors @ dense + self.neighbours @ near for dense, near in parts]
        return np.vstack([hashed, np.stack(by_role, axis=1).reshape(-1, len(head.bias))])

    def _by_role(self, matrix: sparse.csr_matrix) -> list[sparse.csr_matrix]:
        first, roles = self.extractor.hashed_rows, self.extractor.role_count
        return [matrix[:, first + role :: roles] for role in range(roles)]


def principal_components(vectors: Floats) -> Floats:
    """Half whitened: the few strongest directions would otherwise drown the rest."""
    centred = vectors - vectors.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ (directions[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25)
    scaled: Floats = reduced / np.linalg.norm(reduced, axis=1).mean()
    return scaled


def nearest(vectors: Floats, landmarks: NDArray[np.intp]) -> sparse.csr_matrix:
    """A row for each vector, with its likeness to the nearest landmarks."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    targets = units[landmarks].T
    blocks = []
    for start in range(0, len(units), ROWS_AT_A_TIME):
        cosines = units[start : start + ROWS_AT_A_TIME] @ targets
        columns = np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        likeness = np.maximum(np.take_along_axis(cosines, columns, axis=1) - MIN_LIKENESS, 0)
        likeness /= np.maximum(np.linalg.norm(likeness, axis=1, keepdims=True), MIN_NORM)
        starts = np.arange(len(cosines) + 1) * NEIGHBOURS
        blocks.append(sparse.csr_matrix((likeness.ravel(), columns.ravel(), starts), cosines.shape))
    matrix = sparse.vstack(blocks, format="csr")
    matrix.eliminate_zeros()
    return matrix
