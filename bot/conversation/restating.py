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

CLAUSE_END = re.compile(r"[,;:]\s|[，；]|\s(?:[-–—]|but|so|because)\s")
REQUEST = re.compile(r"\b(?:remember|remind|watch|note|alert|notify|(?:tell|ping|let) me)")
DOUBLE_NEGATIVE = re.compile(r"\b(?:don't|do not|never) (?:let me )?forget\b")
NEGATION = re.compile(r"\b(?:can't|won't|cannot|no|never)\b|n't\b")
CONTRACTION = re.compile(r"'(?:s|m|re|ve|ll|d)\b")
NO_LONGER = re.compile(r"\bnot longer\b|\bnot\b.*\bany ?more\b")
FACT_REMOVAL = re.compile(r"\bforget\b|\b(?:remove|delete|drop)\b.*\b(?:memory|fact)")
TASK_REMOVAL = re.compile(
    r"\bunwatch\b|\b(?:stop|remove|delete|drop|cancel)\b.*\b(?:watch|task|tell|alert|notif)"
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
SHORT_FORMS = {"min": "minute", "mins": "minute", "h": "hour", "hr": "hour", "tmrw": "tomorrow"}

_stem: Callable[[str], str] = SnowballStemmer("english").stem_word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


SMALL_WORDS = _stems(
    """a about also am an and are as at be been by can could did do does for from had has have he
    hello her hers hi him his i if in into is it its just me mine my now of ok okay on our owner
    person please pm she should sure thanks that the their them there these they thing this those to
    today us user was we were when will with would yes you your"""
)
"""They never count, so a change that has no others restates nothing."""

REQUEST_WORDS = _stems(
    """alert any arrive came check come email know let like mail mention message name new note
    notify prefer remember remind reminder subject tell want watch whenever"""
)
"""What a model may add in writing down a request, if the user has made one."""

REMOVAL_WORDS = _stems(
    "anymore cancel delete drop fact forget longer memory more not remove stop task unwatch"
)
QUALIFIERS = _stems(
    "not whether claims said says wrote nicht kein keine keinen nie pas jamais nunca non não niet "
    "не нет 不 没 沒 别"
)
"""A clause with one of these denies or reports its words, so a change must keep it to use them."""


def restates(change: str, typed: Sequence[str], name: str = "") -> bool:
    """Each telling word of the change must stand in one short passage. `name` is the user's."""
    words = telling_words(change) - telling_words(name)
    subject = words - REQUEST_WORDS
    if not subject - QUALIFIERS:
        return False
    sentences = list(_sentences(typed))
    said = [_usable(sentence, words & QUALIFIERS) for sentence in sentences]
    for start in range(len(said)):
        passage = slice(start, start + SENTENCES_IN_PASSAGE)
        needed = subject if any(map(REQUEST.search, sentences[passage])) else words
        if needed <= set[str]().union(*said[passage]):
            return True
    return False


def asks_to_remove(line: str, typed: Sequence[str], removal: re.Pattern[str]) -> bool:
    """Mentioning a line is not enough. A clause must ask for a removal, and name nothing else."""
    words = telling_words(line)
    for sentence in _sentences(typed):
        named: set[str] = set()
        for clause in CLAUSE_END.split(sentence):
            its_words = telling_words(clause)
            # In "the visa came, stop watching for that", the clause before names it.
            named = (its_words - REMOVAL_WORDS - REQUEST_WORDS) or named
            asks = (NO_LONGER if NOT in its_words else removal).search(clause)
            if asks and named and named <= words:
                return True
    return False


def telling_words(text: str) -> set[str]:
    return set(map(_term, TOKEN.findall(_fold(text)))) - SMALL_WORDS - {""}


def _term(token: str) -> str:
    if token.isalpha():
        return _stem(SHORT_FORMS.get(token, token))
    return token.lstrip("0") if token.isdigit() else token  # "09:00" is "9".


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return NEGATION.sub(f" {NOT}", CONTRACTION.sub("", DOUBLE_NEGATIVE.sub("remember", text)))


def _sentences(typed: Sequence[str]) -> Iterator[str]:
    """Without questions, unless they are polite requests: to ask a thing is not to say it."""
    for message in typed:
        if len(message) <= LONGEST_TYPED:
            for sentence in filter(None, map(str.strip, SENTENCE_END.split(_fold(message)))):
                asks_for = (REQUEST, FACT_REMOVAL, TASK_REMOVAL)
                if not sentence.endswith("?") or any(one.search(sentence) for one in asks_for):
                    yield sentence


def _usable(sentence: str, kept: set[str]) -> set[str]:
    """The words of its clauses that have no qualifier but the `kept`. A bare "no" lends none."""
    clauses = map(telling_words, CLAUSE_END.split(sentence))
    usable = (words for words in clauses if words & QUALIFIERS <= kept and words - QUALIFIERS)
    return set[str]().union(*usable)
