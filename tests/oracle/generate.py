"""Draws typed expressions over edge values, as JSON lines for ask_spark.py.

Each has two spellings: `expr` on constants, and `columns`, which reads the same values from the row
in `from`. An engine that folds constants may treat the two differently.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

HOLE = re.compile(r"\{(=?)([a-z_]+(?:<[a-z_]+>)?)\}")
CHOICE = re.compile(r"@\(((?:[^()]|\([^()]*\))*)\)")
GENERIC = re.compile(r"(?<=[{=<])T(?=[}>])|^T$")
INTEGER_LITERAL = re.compile(r"-?\d+[SL]?")
TYPES = ["int", "bigint", "decimal", "double", "float", "string", "boolean", "date", "timestamp"]
NESTING = 0.15


def read_lists(name: str) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    current: list[str] = []
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            current = lists.setdefault(line[1:-1], [])
        elif line and not line.startswith("#"):
            current.extend(line.split(" ;; "))
    return lists


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.values = read_lists("values.txt")
        self.forms = read_lists("forms.txt")
        self.leaves: list[str] = []

    def options(self, lists: dict[str, list[str]], name: str) -> list[str]:
        """The entries for a type, with those that are written for any type T."""
        found = list(lists.get(name, []))
        for generic, entries in lists.items():
            for ty in [*TYPES, "small"]:
                if generic != name and GENERIC.sub(ty, generic) == name:
                    found += [GENERIC.sub(ty, entry) for entry in entries]
        return found

    def fill(self, form: str, depth: int, constant: bool) -> str:
        """Fills a form's holes. A value that may come from a column is left as its number."""
        form = GENERIC.sub(self.random.choice(TYPES), form)
        form = CHOICE.sub(lambda choice: self.random.choice(choice[1].split("|")), form)
        return HOLE.sub(lambda hole: self.draw(hole[2], depth, constant or bool(hole[1])), form)

    def draw(self, name: str, depth: int, constant: bool) -> str:
        forms = self.options(self.forms, name)
        if forms and not constant and depth < 2 and self.random.random() < NESTING:
            return f"({self.fill(self.random.choice(forms), depth + 1, constant)})"
        value = self.fill(self.random.choice(self.options(self.values, name)), depth, True)
        if constant:
            return value
        self.leaves.append(value)
        return f"\0{len(self.leaves) - 1}\0"

    def case(self, form: str) -> dict[str, str]:
        self.leaves = []
        parts = self.fill(form, 0, False).split("\0")
        constants, columns = list(parts), list(parts)
        constants[1::2] = [self.leaves[int(number)] for number in parts[1::2]]
        columns[1::2] = [f"c{number}" for number in parts[1::2]]
        case = {"expr": "".join(constants)}
        # Beside a decimal, an integer literal has a narrower type than a column of that value.
        if re.search(r"\d\.\d|BD|DECIMAL|\d{20}|ceil|floor|extract", case["expr"]):
            for index in range(1, len(parts), 2):
                if INTEGER_LITERAL.fullmatch(constants[index]):
                    columns[index] = constants[index]
        if columns != constants:
            names = ", ".join(f"c{number}" for number in range(len(self.leaves)))
            case["columns"] = "".join(columns)
            case["from"] = f"VALUES ({', '.join(self.leaves)}) AS leaves({names})"
        return case

    def cases(self, only: str) -> Iterator[dict[str, str]]:
        """Cases without end, from every form in turn."""
        forms = [form for entries in self.forms.values() for form in entries]
        forms = [form for form in forms if re.search(only, form)]
        while forms:
            self.random.shuffle(forms)
            yield from map(self.case, forms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--only", default="", help="a regular expression that the form must match")
    args = parser.parse_args()
    for _, case in zip(range(args.count), Generator(args.seed).cases(args.only), strict=False):
        print(json.dumps(case))


if __name__ == "__main__":
    main()
