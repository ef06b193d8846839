"""How often the hook injects the expected note for a prompt, or any note for a routine prompt.

python -m tests.benchmarks.injection [--keep DIRECTORY] [SET ...]
"""

import argparse
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from indexer.api import Query
from tests.benchmarks.retrieval import build_index, load
from vaultfs.search.strength import select_strong_matches

SETS = ("technical", "technical-check", "locomo", "aws-docs")
_PROMPTS = tomllib.loads(Path(__file__).with_name("injection_prompts.toml").read_text())


def find_injected_paths(index, prompt):
    results = index.search(Query(text=prompt, limit=3, is_literal=True))
    return {hit.note.path for hit in select_strong_matches(results, prompt)}


def report(name, index, groups):
    prompts = _PROMPTS.get(name, {"routine": _PROMPTS["technical-check"]["routine"], "tasks": {}})
    questions = [question for group in groups.values() for question in group]
    outcomes = {
        "routine prompts": [bool(find_injected_paths(index, text)) for text in prompts["routine"]],
        "tasks": [
            f"{title}.md" in find_injected_paths(index, text)
            for text, title in prompts["tasks"].items()
        ],
        "questions": [
            not find_injected_paths(index, question["query"]).isdisjoint(question["relevant"])
            for question in questions
            if question["relevant"]
        ],
    }
    for kind, values in outcomes.items():
        if values:
            print(f"| {name} | {kind} | {len(values)} | {sum(values) / len(values):.0%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--keep", type=Path, help="a directory that keeps the indexes between runs")
    options = parser.parse_args()
    print("| Set | Prompts | Count | Injected |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.sets:
            notes, groups = load(name)
            with closing(build_index(notes, (options.keep or Path(temporary)) / name)) as index:
                report(name, index, groups)


if __name__ == "__main__":
    main()
