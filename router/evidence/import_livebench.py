"""Rewrites LiveBench's part of config/evidence.json from the tables of one of its releases.

    python3 router/evidence/import_livebench.py FOLDER 2026-06-25

The folder holds table_DATE.csv, cost_DATE.csv and categories_DATE.json.
"""

import argparse
import csv
import json
import re
from pathlib import Path
from typing import Any

CONFIG = Path(__file__).resolve().parents[2] / "config"
SOURCE = "LiveBench"
# LiveBench has no test of knowledge or of small talk, so these take the nearest category.
TASKS_OF_CATEGORY = {
    "Reasoning": ["reasoning"],
    "Mathematics": ["reasoning"],
    "Coding": ["code"],
    "Agentic Coding": ["code_review"],
    "Data Analysis": ["data_analysis"],
    "Language": ["knowledge"],
    "IF": ["writing", "simple"],
}
EFFORT = re.compile(r"(?:-thinking(?:-\w+?)?)?-(medium|high|xhigh|max)(?:-effort)?$")
# The catalogue's ids that the name of a run does not give. None is a model that is not served.
MODEL_OF_RUN = {
    "claude-opus-4-5-20251101": "anthropic/claude-opus-4-5",
    "deepseek-v4-flash": None,
    "deepseek-v4-flash-0731": "openrouter/deepseek/deepseek-v4-flash",
    "deepseek-v4-pro": None,
    "deepseek-v4-pro-0813": "deepseek/deepseek-v4-pro",
    "gpt-5.2-2025-12-11": "openai/gpt-5.2",
    "kimi-k2.6-thinking": "openrouter/moonshotai/kimi-k2.6",
}


def read_table(path: Path) -> dict[str, dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {row["model"]: row for row in csv.DictReader(file)}


def model_and_effort(name: str, ids: dict[str, str]) -> tuple[str | None, str | None]:
    named = None if name in ids else EFFORT.search(name)  # "qwen3.8-max" names no effort.
    bare = name[: named.start()] if named else name
    return MODEL_OF_RUN.get(bare, ids.get(bare)), named[1] if named else None


def read_source(folder: Path, date: str) -> dict[str, Any]:
    stamp = date.replace("-", "_")
    categories = json.loads((folder / f"categories_{stamp}.json").read_text(encoding="utf-8"))
    scores = read_table(folder / f"table_{stamp}.csv")
    costs = read_table(folder / f"cost_{stamp}.csv")
    models = json.loads((CONFIG / "models.json").read_text(encoding="utf-8"))["models"]
    ids = {model.rsplit("/", 1)[1]: model for model in sorted(models, reverse=True)}
    tests = [(test, category) for category, names in categories.items() for test in names]
    questions = {test: max(int(row[f"nq_{test}"]) for row in costs.values()) for test, _ in tests}

    def run_of(name: str) -> dict[str, Any]:
        cost = costs[name]
        model, effort = model_and_effort(name, ids)
        return {
            "name": name,
            "model": model,
            "effort": effort,
            "output_price": float(cost["output_price_per_million"]),
            "scores": [round(float(scores[name][test]), 1) for test, _ in tests],
            "costs": [round(float(cost[test]) / int(cost[f"nq_{test}"]), 5) for test, _ in tests],
            "output_tokens": [int(cost[f"out_{test}"]) for test, _ in tests],
        }

    return {
        "name": SOURCE,
        "date": date,
        "credit": "White et al., livebench.ai. CC BY-SA 4.0.",
        "tests": [
            {
                "name": test,
                "category": category,
                "questions": questions[test],
                "tasks": TASKS_OF_CATEGORY[category],
            }
            for test, category in tests
        ],
        # A preview that was free has no cost to compare.
        "runs": [run_of(name) for name in scores if float(costs[name]["output_price_per_million"])],
    }


def laid_out(value: object, depth: int = 0) -> str:
    """As JSON with one line for each test and run, so that a change can be read."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and depth < 4:
        members = (f"{json.dumps(key)}: {laid_out(item, depth + 1)}" for key, item in value.items())
        return "{" + indent + f",{indent}".join(members) + indent[:-2] + "}"
    if isinstance(value, list):
        items = (laid_out(item, depth + 1) for item in value)
        return "[" + indent + f",{indent}".join(items) + indent[:-2] + "]"
    return json.dumps(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("date")
    arguments = parser.parse_args()
    path = CONFIG / "evidence.json"
    evidence = json.loads(path.read_text(encoding="utf-8"))
    others = [source for source in evidence["sources"] if source["name"] != SOURCE]
    evidence["sources"] = [read_source(arguments.folder, arguments.date), *others]
    path.write_text(laid_out(evidence) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
