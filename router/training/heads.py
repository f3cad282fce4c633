"""The three things that the classifier learns: the task, the difficulty, and follow-ups."""

from dataclasses import dataclass

import numpy as np
from data import FOLLOW_UP, OWN_SOURCE, TASKS, Outcome, Prompt, balanced_weights
from encoder import Floats
from model import Head, Inputs, Settings, fit
from numpy.typing import NDArray
from scipy.special import softmax

TASK_SETTINGS = Settings(penalty=0.07, vector_scale=1)
# With so small a penalty the head is too sure on unseen sources. This evens that out.
TASK_TEMPERATURE = 1.25
FOLLOW_UP_SETTINGS = Settings(penalty=1, vector_scale=1.5)
BAND_SETTINGS = Settings(penalty=0.5, vector_scale=2)
REMAINDER_SETTINGS = Settings(penalty=200, vector_scale=1)

MAX_FOLLOW_UP_BYTES = 200  # As in router/assessment.cpp.
FOLLOW_UP_WEIGHT = 12
# Small talk such as "yes, that's right" may or may not carry on from an earlier turn.
SMALL_TALK = ("clinc150", "botframework-chitchat")

BAND_EDGES = [0, 0.1, 0.18, 0.3]
BANDS = len(BAND_EDGES) + 1
SUBJECT_PRIOR_ROWS = 30
# The outcomes are all exam questions. Model-labelled bands for whole sources of other prompts keep
# the score from being arbitrary on small talk, code and writing.
BAND_OF_LABEL = {"simple": 1, "easy": 1, "hard": 4}
BAND_OF_SOURCE = {
    **dict.fromkeys(["nq-open", "xquad", "mbpp", "cruxeval+template"], 1),
    **dict.fromkeys(["gpteacher-codegen", "gpteacher-roleplay", "humanevalpack"], 2),
    **dict.fromkeys(["dseval-kaggle", "wikitablequestions+template", "ntrex+template"], 2),
    **dict.fromkeys(["arena-hard-v2-coding", "debugbench+template", "da-code"], 3),
    **dict.fromkeys(["writingbench", "bbh"], 3),
}
SOURCE_BAND_WEIGHT = 0.1


def one_hot(classes: NDArray[np.int64] | list[int], count: int) -> Floats:
    return np.eye(count, dtype=np.float32)[classes]


def fit_tasks(prompts: list[Prompt], inputs: Inputs) -> Head:
    kept = [p for p in prompts if p.label in TASKS]
    targets = one_hot([TASKS.index(p.label) for p in kept], len(TASKS))
    rows = np.array([p.label in TASKS for p in prompts])
    head = fit(inputs[rows], targets, balanced_weights(kept), TASK_SETTINGS)
    return head.mapped(np.eye(len(TASKS), dtype=np.float32) / np.float32(TASK_TEMPERATURE))


def is_follow_up_example(prompt: Prompt) -> bool:
    return len(prompt.text.encode()) <= MAX_FOLLOW_UP_BYTES and prompt.source not in SMALL_TALK


def fit_follow_ups(prompts: list[Prompt], inputs: Inputs) -> Head:
    """One output: the log of the odds."""
    rows = np.array([is_follow_up_example(p) for p in prompts])
    targets = one_hot([int(p.label == FOLLOW_UP) for p in prompts], 2)
    weights = np.array([FOLLOW_UP_WEIGHT if p.label == FOLLOW_UP else 1.0 for p in prompts])
    head = fit(inputs[rows], targets[rows], weights[rows], FOLLOW_UP_SETTINGS)
    return head.mapped(np.array([[-1], [1]], dtype=np.float32))


@dataclass(frozen=True)
class Difficulty:
    """The expected gain of the strong model over the weak one.

    Single outcomes are mostly noise, while the mean gain of an exam subject is steady. So subjects
    are put into bands by that mean, one head tells the band from the text, and another learns what
    remains within a subject.
    """

    bands: Head
    band_gains: Floats
    remainder: Head

    def apply(self, inputs: Inputs) -> Floats:
        expected: Floats = softmax(self.bands.apply(inputs), axis=1) @ self.band_gains
        return expected + self.remainder.apply(inputs).ravel()


def subject_means(outcomes: list[Outcome], gains: Floats) -> Floats:
    """For each row, its subject's mean gain, drawn towards the overall mean if it has few rows."""
    _, subjects = np.unique([outcome.source for outcome in outcomes], return_inverse=True)
    sums = np.bincount(subjects, gains) + SUBJECT_PRIOR_ROWS * gains.mean()
    means: Floats = (sums / (np.bincount(subjects) + SUBJECT_PRIOR_ROWS)).astype(np.float32)
    return means[subjects]


def fit_difficulty(
    outcomes: list[Outcome], inputs: Inputs, prompts: list[Prompt], prompt_inputs: Inputs
) -> Difficulty:
    gains = np.array([outcome.gain for outcome in outcomes], dtype=np.float32)
    means = subject_means(outcomes, gains)
    bands = np.digitize(means, BAND_EDGES)
    weights = np.ones(len(outcomes))

    guesses = np.array(
        [BAND_OF_LABEL.get(p.label, BAND_OF_SOURCE.get(p.source, -1)) for p in prompts]
    )
    guess_weights = np.array(
        [p.weight if p.source == OWN_SOURCE else SOURCE_BAND_WEIGHT for p in prompts]
    )
    guessed = guesses >= 0
    band_head = fit(
        inputs.followed_by(prompt_inputs[guessed]),
        one_hot(np.concatenate([bands, guesses[guessed]]), BANDS),
        np.concatenate([weights, guess_weights[guessed]]),
        BAND_SETTINGS,
    )
    band_gains = np.array([means[bands == band].mean() for band in range(BANDS)])
    remainder = fit(inputs, (gains - means)[:, None], weights, REMAINDER_SETTINGS)
    return Difficulty(band_head, band_gains, remainder)
