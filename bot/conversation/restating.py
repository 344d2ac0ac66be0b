"""Whether a change to facts, tasks or reminders only restates what the user typed.

This compares words and understands nothing, so it errs towards "no", which costs the user a tap.
It works in any language, but the words that may differ are English.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

from bot.memory.terms import UNSPACED
from bot.text.phrase import SENTENCE_END

LONGEST_TYPED = 4000
"""Characters. A longer message was pasted, and has words enough to say anything."""

SENTENCES_IN_PASSAGE = 3
NOT = "not"

CLAUSE_END = re.compile(r"[,;:]\s|[，；]|\s(?:[-–—]|but)\s")
REQUEST = re.compile(r"\b(?:(?:can|could|will|would) you|please|remember|remind)\b")
DOUBLE_NEGATIVE = re.compile(r"\b(?:don't|do not|never) (?:let me )?forget\b")
NEGATION = re.compile(r"\b(?:can't|won't|cannot|no|never)\b|n't\b")
CONTRACTION = re.compile(r"'(?:s|m|re|ve|ll|d)\b")
NO_LONGER = re.compile(r"\bnot longer\b|\bnot\b.*\bany ?more\b")
REMOVAL = re.compile(
    r"\b(?:forget|unwatch)\b"
    r"|\b(?:stop|remove|delete|drop|cancel)\b.*\b(?:watch|task|tell|alert|notif|memory|fact)"
)
TOKEN = re.compile(
    rf"""
      (?<![\w.+@-])(?:https?://)?[\w.+@-]{{1,200}}\.[a-z]{{2,}}\b(?:[/?\#]\S*[\w/])?  # An address.
    | \d+
    | [^\W\d_{UNSPACED}]+
    | [^\s.,;:!?'"“”‘„«»()\[\]*_/。，、；：！？–—-]  # Any other sign, visible or not.
    """,
    re.VERBOSE,
)

_stem: Callable[[str], str] = SnowballStemmer("english").stem_word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


FILLER = _stems(
    """a about alert also am an and any are arrive as at be been by can come could did do does email
    for from had has have he her hers him his i if in into is it its just know let like mail me
    mention message mine my name new note notify now of on our owner person please pm prefer
    remember remind reminder she should subject tell that the their them there these they this those
    to today us user want was watch we were when whenever will with would you your"""
)
"""What a model adds or drops when it writes down a wish. No order can be spelt with these alone."""

REMOVAL_WORDS = _stems(
    "anymore cancel delete drop fact forget longer memory more not remove stop task unwatch"
)
SHORT_FORMS = {"min": "minute", "mins": "minute", "h": "hour", "hr": "hour", "hrs": "hour"}


def restates(change: str, typed: Sequence[str], given: str = "") -> bool:
    """Each telling word of the change must stand in one short passage, or in `given`."""
    words = telling_words(change)
    needed = words - telling_words(given)
    if not needed:
        return bool(words)
    said = [_usable(sentence, negated=NOT in words) for sentence in _sentences(typed)]
    passages = (said[start : start + SENTENCES_IN_PASSAGE] for start in range(len(said)))
    return any(needed <= set[str]().union(*passage) for passage in passages)


def asks_to_remove(line: str, typed: Sequence[str]) -> bool:
    """Mentioning a line is not enough. A clause must ask for a removal, and name nothing else."""
    words = telling_words(line)
    for clause in (part for whole in _sentences(typed) for part in CLAUSE_END.split(whole)):
        negated = NOT in telling_words(clause)
        asks = NO_LONGER.search(clause) if negated else REMOVAL.search(clause)
        if asks and (named := telling_words(clause) - REMOVAL_WORDS) and named <= words:
            return True
    return False


def telling_words(text: str) -> set[str]:
    return set(map(_term, TOKEN.findall(_fold(text)))) - FILLER - {""}


def _term(token: str) -> str:
    if token.isalpha():
        return _stem(SHORT_FORMS.get(token, token))
    return token.lstrip("0") if token.isdigit() else token  # "09:00" is "9".


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return NEGATION.sub(f" {NOT}", CONTRACTION.sub("", DOUBLE_NEGATIVE.sub("", text)))


def _sentences(typed: Sequence[str]) -> Iterator[str]:
    """Without questions, unless they are polite requests: to ask a thing is not to say it."""
    for message in typed:
        if len(message) <= LONGEST_TYPED:
            for sentence in filter(None, map(str.strip, SENTENCE_END.split(_fold(message)))):
                if not sentence.endswith("?") or REQUEST.search(sentence):
                    yield sentence


def _usable(sentence: str, *, negated: bool) -> set[str]:
    """A change that drops the user's "not" cannot use the words that it denied."""
    clauses = CLAUSE_END.split(sentence)
    if not negated:
        clauses = [re.split(rf"\b{NOT}\b", clause)[0] for clause in clauses]
    return telling_words(" ".join(clauses))
