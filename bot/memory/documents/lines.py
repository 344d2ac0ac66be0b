"""Editing and comparing a document by whole lines."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

BULLET = re.compile(r"^\s*[-*+]\s+")


@dataclass(frozen=True)
class LineChange:
    added: list[str]
    removed: list[str]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)


def filled(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def unbulleted(line: str) -> str:
    return " ".join(BULLET.sub("", line).split())


def gist(line: str) -> str:
    """What makes two lines the same, since a model seldom copies bullets and case exactly."""
    return unbulleted(line).casefold()


def diff(old: str, new: str) -> LineChange:
    """A multiset difference: moving a line changes nothing, and repeating one adds it."""
    before, after = Counter(filled(old)), Counter(filled(new))
    return LineChange(list((after - before).elements()), list((before - after).elements()))


def without(text: str, lines: Iterable[str]) -> str:
    unwanted = {gist(line) for line in lines} - {""}
    return "\n".join(line for line in text.split("\n") if gist(line) not in unwanted)


def with_line(text: str, line: str) -> str:
    if gist(line) in {"", *map(gist, filled(text))}:
        return text
    return f"{text.rstrip()}\n{line}\n".lstrip("\n")


def with_fact(text: str, fact: str) -> str:
    return with_line(text, f"- {unbulleted(fact)}")
