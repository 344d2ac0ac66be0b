"""Signs that our parser has not understood all of a line: a time left over, or another language."""

import re
from functools import cache

from stop_words import get_stop_words  # type: ignore[import-untyped]

from bot.heartbeat.tasks import wording
from bot.heartbeat.tasks.timing import masked
from bot.schedule import languages
from bot.schedule.english import DURATION
from bot.schedule.phrases import find_phrases
from bot.schedule.vocabulary import fold, pattern

COMPARED_WITH = ("de", "es", "fr", "pt", "it", "nl", "sv", "da", "pl", "tr")
NEEDS_A_CLOCK = pattern(
    rf"\b(?:{DURATION} (?:before|ahead|prior|in advance|after)"
    rf"|(?:within|for|after|than|in) {DURATION}|(?:before|after) (?:each|every|any)"
    r"|(?:day|night|evening|morning|week) before|(?:just|right|shortly) (?:before|after)"
    r"|(?:by|until|till|before) (?:the )?(?:end|close|eod|eow|cob|christmas|easter|lunch|then|\d+)"
    r"|(?:over|during) (?:the |my )?(?:christmas|easter|holidays?|vacation|weekend)"
    r"|\d\d?h\d\d|(?:every|each) (?:single|few|couple|other|\d\S*))\b"
)
ABSENCE = pattern(
    r"\b(?:(?:ha|doe|di|do|have|i|are)[sd]?(?:n't| not)(?: \w+){0,2}? "
    r"(?:repl|answer|respon|hear|arriv|come|writ|sen[dt]|get|got|confirm|sign|show|turn)\w*"
    r"|no (?:reply|answer|response|word)|unanswered|(?:nobody|no one) (?:\w+ )?(?:repl|answer)\w*"
    r"|(?:if|when) no|(?:goes|gone|stays?) (?:quiet|silent)|stops?(?: coming| arriving|(?=\.?$))"
    r"|clash\w*|double[- ]?book\w*|overlap\w*)\b"
)
"""What fails to happen is in no new item, so a watch would never see it."""

REPEATS = re.compile(
    r"\b(?:jede[nrs]?|taglich|wochentlich|werktags|cada|todos los|chaque|tous les|ogni|кажд\w+"
    r"|ежедневно|nightly|daily|weekly|monthly)\b|[每毎]."
)
FOREIGN_TIME = re.compile(
    rf"{REPEATS.pattern}|\b(?:um|a las|alle|as|a|в|bis|hasta el|jusqu'au) \d+"
    r"|\b\d\d?(?::\d\d|\.\d\d?\.| ?(?:uhr|uur|h\b|h\d\d))"
    r"|\b(?:minuten?|minutos?|минут\w*|stunden?|horas?|heures?|час\w*|tagen|dias|jours"
    r"|wochen?\w*|semanas?|semaines?|week-ends?)\b"
    r"|周末|週末|之前|までに?|\d+ ?[点時时分天日]|[天时钟間]内"
)
NEGATIVE = re.compile("不要|别|勿|没|未收|未回|ない|なけれ")
SILENCE = re.compile(r"\b(?:no|not|don't|never|only|pause|hold|mute|quiet|silent|stop|leave me)\b")
ABSENT_FOR = re.compile(
    r"\b(?:until|till|over|during|while|on) (?:\S+ ){0,3}?"
    r"(?:\w+day|meetings|back|away|vacation|christmas|easter|week\w*|\d\S*)\b"
)
LAST_LATIN = "ɏ"
UNSPACED = re.compile("[ぁ-鿿]")


def is_foreign(text: str) -> bool:
    """By its common words. A label such as "Flight delays" has none, and counts as English."""
    folded = masked(text)
    if folded.isascii() and wording.REQUEST.match(folded):
        return False
    words = languages.WORD.findall(folded.lower())
    english, others = _common_words()
    for_english = sum(word in english for word in words)
    against = sum(word in others or max(word) > LAST_LATIN for word in words)
    if for_english or against:
        return against >= for_english
    is_label = len(words) <= 2 or wording.is_conduct(folded) or {*words} & wording.GENERIC_WORDS
    return not (is_label and "".join(words).isascii())


@cache
def _common_words() -> tuple[set[str], set[str]]:
    """Those that only English has, and those that only other languages have."""
    english = {*get_stop_words("en"), *wording.GENERIC_WORDS}
    others = {word for language in COMPARED_WITH for word in get_stop_words(language)}
    return english - others, others - english


def is_familiar(text: str) -> bool:
    """Chinese or Japanese in which the parser knows a request or a rule of conduct."""
    return bool(UNSPACED.search(text)) and (wording.asks_anywhere(text) or wording.is_conduct(text))


def time_hint(text: str) -> str:
    """The words that seem to name a time, or to need a clock. Empty if there are none."""
    folded = masked(text)
    if found := NEEDS_A_CLOCK.search(folded) or ABSENCE.search(folded):
        return text[found.start() : found.end()]
    for phrase in find_phrases(folded):
        # "The weekly report" and "Monday's meeting" are things, but "by Monday" is a time.
        has_preposition = folded[: phrase.start].endswith(("by ", "until ", "till ", "before "))
        if has_preposition or not phrase.weak or phrase.end == len(folded.rstrip(".! ")):
            return text[phrase.start : phrase.end]
    if not is_foreign(text):
        return ""
    found = FOREIGN_TIME.search(languages.plain(folded))
    return found[0] if found else next((word for word, _ in languages.days_named(folded)), "")


def is_no_schedule(text: str) -> bool:
    """Whether the words of a task with a time may make it a pause, a deadline or a lead time."""
    return bool(NEGATIVE.search(text) or re.search(r"(?:before|after) e(?:ach|very)", masked(text)))


def pause_hint(text: str) -> str:
    """In guidance, a time for which alerts may have to be held. Hours alone are quiet hours."""
    if not (SILENCE.search(fold(text)) or not text.isascii() or is_foreign(text)):
        return ""
    for phrase in find_phrases(text):
        if phrase.when.names_day and (phrase.when.recurring or not phrase.weak):
            return text[phrase.start : phrase.end]
    found = ABSENT_FOR.search(masked(text))
    return found[0] if found else ""
