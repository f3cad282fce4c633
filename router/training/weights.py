"""Writes the file that router/classifier/classifier.cpp reads in place."""

import struct

import numpy as np
from encoder import Floats
from heads import Difficulty
from model import Head, Inputs
from numpy.typing import NDArray
from space import Space

MAGIC = b"sgroute1"
MAX_BYTES = 10_000_000
QUANTILES = 33
ZERO_LEVEL = 127


def quantise(column: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    """256 levels, and the nearest for each weight. They are densest near 0, as the weights are."""
    steps = (np.arange(256) - ZERO_LEVEL) / ZERO_LEVEL
    levels = (np.abs(column).max() * steps * np.abs(steps)).astype(np.float32)
    return levels, np.searchsorted((levels[1:] + levels[:-1]) / 2, column).astype(np.uint8)


def serialise(
    space: Space, tasks: Head, follow_ups: Head, difficulty: Difficulty, questions: Inputs
) -> bytes:
    """A difficulty is reported as its rank among `questions`."""
    heads = [tasks, follow_ups, difficulty.remainder, difficulty.bands]
    table = np.hstack([space.table(head) for head in heads])
    levels, codes = zip(*(quantise(column) for column in table.T), strict=True)
    floats = [
        *(head.bias for head in heads),
        *levels,
        difficulty.band_gains,
        np.quantile(difficulty.apply(questions), np.linspace(0, 1, QUANTILES)),
    ]
    content = b"".join(
        [
            MAGIC,
            struct.pack("<I", space.lexicon.size),
            np.concatenate(floats).astype("<f4").tobytes(),
            space.lexicon.bucket_starts,
            space.lexicon.hashes,
            np.stack(codes, axis=1).tobytes(),
        ]
    )
    if len(content) > MAX_BYTES:
        raise ValueError(f"the weights take {len(content)} bytes; the limit is {MAX_BYTES}")
    return content
