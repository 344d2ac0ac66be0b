"""Vocabularies that are written as running text."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
