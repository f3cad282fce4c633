"""The training sets. dev.jsonl is never opened here."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In the order of Task in router/task.h.
TASKS = ["code", "code_review", "reasoning", "data_analysis", "writing", "knowledge", "simple"]
FOLLOW_UP = "follow_up"
OWN_SOURCE = "model-written"
OWN_PROMPTS = Path(__file__).parent / "prompts"
# Its folders, each of which was written apart from the others.
BATCHES = ["mixed", "by_language", "borders", "people"]
PLACEHOLDER = re.compile(r"<<(code|table|sentence|passage)>>")
FILLINGS_PER_TEMPLATE = 3
OWN_WEIGHT = 15  # They are the most varied source.
HELD_OUT_ONE_IN = 5


@dataclass(frozen=True)
class Prompt:
    text: str
    label: str
    source: str
    weight: float = 1
    batch: str = ""  # Of our own prompts.


@dataclass(frozen=True)
class Outcome:
    text: str
    source: str
    gain: int  # 1 if only the strong model was right, and -1 if only the weak one was.


def read_rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_prompts(folder: Path) -> list[Prompt]:
    rows = read_rows(folder / "train.jsonl")
    public = [Prompt(row["text"], row["label"], row["source"]) for row in rows]
    return public + own_prompts(Material(public))


class Material:
    """Code, tables and news from the public prompts, to fill the placeholders of our own."""

    def __init__(self, public: list[Prompt]) -> None:
        def find(source: str, label: str, pattern: str) -> list[str]:
            texts = (p.text for p in public if p.source.startswith(source) and p.label == label)
            return [match[1] for text in texts if (match := re.search(pattern, text))]

        self._random = random.Random(1)
        self._pools = {
            "code": find("", "code_review", r"(?s)```\w*\n(.+?)```"),
            "table": find("wikitablequestions", "data_analysis", r"((?:.*[|\t].*\n){3,})"),
            "sentence": find("ntrex", "simple", r"[:?]\s+(.{40,})"),
        }

    def fill(self, template: str) -> str:
        return PLACEHOLDER.sub(lambda match: self._draw(match[1]), template)

    def _draw(self, kind: str) -> str:
        if kind == "passage":
            return " ".join(self._draw("sentence") for _ in range(self._random.randint(2, 7)))
        piece = self._random.choice(self._pools[kind])
        return f"```\n{piece}```" if kind == "code" and self._random.random() < 0.5 else piece


def own_prompts(material: Material) -> list[Prompt]:
    prompts = []
    for file in sorted(OWN_PROMPTS.rglob("*.txt")):
        batch = file.relative_to(OWN_PROMPTS).parts[0]
        for line in file.read_text(encoding="utf-8").splitlines():
            template = line.replace("\\n", "\n")
            copies = FILLINGS_PER_TEMPLATE if PLACEHOLDER.search(template) else 1
            for _ in range(copies):
                text = material.fill(template)
                prompts.append(Prompt(text, file.stem, OWN_SOURCE, 1 / copies, batch))
    return prompts


def balanced_weights(prompts: list[Prompt]) -> NDArray[np.float64]:
    """Each label weighs the same, and within it a large source less than its size."""
    sizes = Counter((p.label, p.source) for p in prompts)
    weights = np.array([p.weight / np.sqrt(sizes[p.label, p.source]) for p in prompts])
    weights[[p.source == OWN_SOURCE for p in prompts]] *= OWN_WEIGHT
    labels = np.array([p.label for p in prompts])
    for label in np.unique(labels):
        weights[labels == label] /= weights[labels == label].sum()
    balanced: NDArray[np.float64] = weights / weights.mean()
    return balanced


def is_held_out(text: str) -> bool:
    """By the text, so that a repeated question falls on one side. The benchmark does the same."""
    return sum(text.encode()) % HELD_OUT_ONE_IN == 0


def load_outcomes(folder: Path) -> list[Outcome]:
    """Without the held-out part."""
    return [
        Outcome(row["text"], row["source"], int(row["strong_ok"]) - int(row["weak_ok"]))
        for row in read_rows(folder / "outcomes.jsonl")
        if not is_held_out(row["text"])
    ]
