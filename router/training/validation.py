"""Cross-validation within the training data, by which the settings are chosen."""

from itertools import compress

import numpy as np
from data import BATCHES, FOLLOW_UP, OWN_SOURCE, TASKS, Outcome, Prompt, balanced_weights
from encoder import Floats
from heads import fit_difficulty, fit_follow_ups, fit_tasks, is_follow_up_example
from model import Inputs
from numpy.typing import NDArray
from scipy.special import softmax

# A random split scores far too high, so whole sources are left out, related ones together. The
# sources that are not named here make up the last fold. Each also takes one batch of our own.
SOURCE_FOLDS = [
    ("humaneval", "mbpp", "gsm8k", "mgsm", "clinc150", "writingbench", "da-code", "nq-open"),
    ("gpteacher", "cruxeval", "bbh", "botframework", "wikitablequestions", "xquad"),
    ("arena-hard", "aqua-rat", "dolly", "dseval"),
]
FOLDS = len(SOURCE_FOLDS) + 1

SIMPLE = TASKS.index("simple")
HARD = [TASKS.index("code_review"), TASKS.index("reasoning")]
SURE_OF_SIMPLE = 0.5
RISK_OF_HARD_WORK = 0.05


def fold_of(prompt: Prompt) -> int:
    if prompt.source == OWN_SOURCE:
        return BATCHES.index(prompt.batch)
    folds = (n for n, names in enumerate(SOURCE_FOLDS) if prompt.source.startswith(names))
    return next(folds, FOLDS - 1)


def choose_tasks(outputs: Floats) -> NDArray[np.int64]:
    """As Scores::task in router/classifier/classifier.cpp."""
    shares = softmax(outputs, axis=1)
    is_safe = shares[:, HARD].sum(axis=1) < RISK_OF_HARD_WORK
    is_simple = is_safe & (shares[:, SIMPLE] > SURE_OF_SIMPLE)
    return np.where(is_simple, SIMPLE, shares[:, :SIMPLE].argmax(axis=1))


def task_figures(prompts: list[Prompt], inputs: Inputs) -> tuple[float, float]:
    """Macro-F1, and the share of reasoning and code review that is classed as simple."""
    folds = np.array([fold_of(p) for p in prompts])
    chosen = np.zeros(len(prompts), dtype=int)
    for fold in range(FOLDS):
        seen = folds != fold
        head = fit_tasks(list(compress(prompts, seen)), inputs[seen])
        chosen[~seen] = choose_tasks(head.apply(inputs[~seen]))

    has_task = [p.label in TASKS for p in prompts]
    judged = list(compress(prompts, has_task))
    cells = np.array([TASKS.index(p.label) for p in judged]) * len(TASKS) + chosen[has_task]
    confusion = np.bincount(cells, balanced_weights(judged), len(TASKS) ** 2).reshape(
        len(TASKS), -1
    )
    f1 = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    return float(f1.mean()), float(confusion[HARD, SIMPLE].sum() / confusion[HARD].sum())


def follow_up_rates(prompts: list[Prompt], inputs: Inputs) -> tuple[float, float]:
    """The share of follow-ups that is found, and of other short prompts that is taken for one."""
    folds = np.arange(len(prompts)) % FOLDS
    found = np.zeros(len(prompts), dtype=bool)
    for fold in range(FOLDS):
        seen = folds != fold
        head = fit_follow_ups(list(compress(prompts, seen)), inputs[seen])
        found[~seen] = head.apply(inputs[~seen]).ravel() > 0
    follow_ups = np.array([p.label == FOLLOW_UP for p in prompts])
    others = np.array([is_follow_up_example(p) for p in prompts]) & ~follow_ups
    return float(found[follow_ups].mean()), float(found[others].mean())


def apgr(
    outcomes: list[Outcome], inputs: Inputs, prompts: list[Prompt], prompt_inputs: Inputs
) -> float:
    folds = np.arange(len(outcomes)) % FOLDS
    scores = np.zeros(len(outcomes))
    for fold in range(FOLDS):
        seen = folds != fold
        model = fit_difficulty(list(compress(outcomes, seen)), inputs[seen], prompts, prompt_inputs)
        scores[~seen] = model.apply(inputs[~seen])
    recovered = np.cumsum([0, *(outcomes[row].gain for row in np.argsort(-scores))])
    return float(recovered.mean() / recovered[-1])
