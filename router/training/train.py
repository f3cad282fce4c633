"""Trains the classifier behind `auto`. Start it through ./retrain in this folder."""

import argparse
from pathlib import Path

import validation
from data import load_outcomes, load_prompts
from encoder import load_vocabulary
from features import ROOT, Extractor
from heads import fit_difficulty, fit_follow_ups, fit_tasks
from space import Space
from weights import serialise

WEIGHTS = ROOT / "router" / "classifier" / "weights.bin"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="retrain", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train.jsonl and outcomes.jsonl")
    parser.add_argument("--cache", type=Path, required=True, help="where to keep the word vectors")
    parser.add_argument("--validate", action="store_true", help="cross-validate; write no weights")
    arguments = parser.parse_args()
    for name in ("train.jsonl", "outcomes.jsonl"):
        if not (arguments.data / name).is_file():
            parser.error(f"{arguments.data} has no {name}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    prompts = load_prompts(arguments.data)
    outcomes = load_outcomes(arguments.data)
    print(f"{len(prompts)} prompts and {len(outcomes)} outcomes", flush=True)

    texts = [prompt.text for prompt in prompts]
    space = Space(Extractor(arguments.cache), load_vocabulary(arguments.cache), texts)
    inputs = space.inputs(texts)
    questions = space.inputs([outcome.text for outcome in outcomes])

    if arguments.validate:
        f1, taken = validation.task_figures(prompts, inputs)
        print(f"macro-F1 on unseen sources: {f1:.3f}; hard work classed as simple: {taken:.1%}")
        found, mistaken = validation.follow_up_rates(prompts, inputs)
        print(f"follow-ups found: {found:.1%}; other short prompts taken for one: {mistaken:.1%}")
        print(f"APGR: {validation.apgr(outcomes, questions, prompts, inputs):.3f}")
        return

    difficulty = fit_difficulty(outcomes, questions, prompts, inputs)
    tasks, follow_ups = fit_tasks(prompts, inputs), fit_follow_ups(prompts, inputs)
    size = WEIGHTS.write_bytes(serialise(space, tasks, follow_ups, difficulty, questions))
    print(f"wrote {size} bytes to {WEIGHTS}; build again to use them")


if __name__ == "__main__":
    main()
