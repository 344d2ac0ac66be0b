"""The few set sentences that need no model. Commands write them, and people often do too.

A sentence counts only if all of it fits. Any other wording is for the model.
"""

import re
from collections.abc import Iterator

from bot.heartbeat.tasks.caching import cached_by_line
from bot.heartbeat.tasks.forms import Form, FormKind, is_deadline
from bot.heartbeat.tasks.rule import QUOTED, read_rule
from bot.heartbeat.tasks.wording import TELL
from bot.schedule.english import DURATION
from bot.schedule.phrases import find_phrases
from bot.schedule.vocabulary import fold, pattern

LONGEST = 400
ASK = rf"(?:please )?(?:{TELL}|remind me|nudge me)"
NOT = r"(?:ha|doe|i|di|do|have)[sd]?(?:n't| not)(?: yet)?"
MAIL = r"(?:e-?mails?|mails?|messages?)"
NAME = r"[^\s,:]+(?: (?!and|or|about)[^\s,:]+)??"
TOPIC = r"(?: (?:about|regarding) (?:the |my |our )?(?P<topic>[^\s,]+(?: [^\s,]+)??))?"
DEADLINE = r"(?P<when>(?:(?:every|each|on) [\w ]{1,20}? )?(?:by|before|within|in) .+?)"
REPLIED = r"(?:repl(?:y|ied)|answer(?:ed)?|respond(?:ed)?|writ(?:e|ten)(?: back)?|(?:get|got) back)"
ABSENCES = (
    rf"(?P<sender>{NAME}) {NOT} {REPLIED}(?: to me)?{TOPIC}",
    rf"(?:i {NOT} (?:hear|heard)(?: back)?|there(?: is|'s) no (?:reply|answer|{MAIL})"
    rf"|(?:nothing|no (?:reply|answer|{MAIL}))(?: comes| arrives)?) from (?P<sender>{NAME})"
    rf"{TOPIC}(?: comes| arrives)?",
    rf"no (?:new )?(?P<topic>(?!new ){NAME}) {MAIL}"
    rf"(?: from (?P<sender>{NAME}))? (?:has )?(?:comes?|arrive[sd])",
)
EXPECTATIONS = [
    pattern(source)
    for absence in ABSENCES
    for source in (rf"{ASK} (?:if|when) {absence} {DEADLINE}", rf"if {absence} {DEADLINE},? {ASK}")
]
EXPECT = pattern(r"expect (?P<rest>.+)")
SOMEONE = re.compile(
    r"(?:(?:an? )?(?:reply|answer|e?-?mail) )?(?:from )?"
    r"(?!(?:The|My|An?)\b)([A-ZÀ-Þ][\w'-]*(?: [A-ZÀ-Þ][\w'-]*)?|[\w.+-]+@[\w.-]+)"
)
LONGEST_TIME_WORDS = 10
TIME_START = re.compile(rf"{QUOTED}| (?=\S)")

EVENT = r"(?:meeting|event|appointment|call)s?"
BEFORE = (
    rf"(?P<when>{DURATION}) (?:before|ahead of) (?:(?:each|every|any|an?|all|my)(?: of| my)* )?"
    rf"(?:(?P<topic>(?!next|the|that|this){NAME}) )??{EVENT}"
    rf"(?: with (?P<sender>{NAME}))?(?: starts?)?"
)
NOTICE = (
    rf"(?:{ASK}|prep(?:are)? me|brief me|(?:send|give) me an? "
    r"(?:prep(?:aration)? note|brief(?:ing)?|reminder|heads-up|notice))"
)
LEAD_TIMES = [
    pattern(rf"{BEFORE}[,:]? {NOTICE}"),
    pattern(rf"{NOTICE} {BEFORE}"),
    pattern(
        rf"{ASK} (?:about|of) (?:my |upcoming )*{EVENT} "
        rf"(?P<when>{DURATION}) (?:before|ahead|early|in advance)(?:hand)?"
    ),
]

ABOUT_MAIL = rf"{ASK} (?:of|about) (?:any )?"
AFTER = rf"(?:in|within|for|after|older than) (?P<when>{DURATION})"
ANSWERED = r"(?:answer(?:ed)?|repl(?:y|ied) to|respond(?:ed)? to)"
OWED = [
    pattern(rf"{ABOUT_MAIL}{MAIL} (?:that |which )?i {NOT} {ANSWERED} {AFTER}"),
    pattern(rf"{ABOUT_MAIL}unanswered {MAIL} {AFTER}"),
    pattern(rf"{ASK} (?:if|when) i {NOT} {ANSWERED} (?:an? |any )?{MAIL} {AFTER}"),
]
AWAITED = [
    pattern(
        rf"{ABOUT_MAIL}(?:sent {MAIL}|{MAIL} (?:that )?i sent) "
        rf"(?:(?:that |which )?(?:got|gets?|ha[sd]|have) no|with no|without an?)"
        rf" (?:reply|answer) {AFTER}"
    ),
    pattern(rf"{ASK} (?:if|when) (?:nobody|no one) (?:answers|replies to) my {MAIL} {AFTER}"),
]

CLASH = r"(?:clash(?:es|ing)?|conflict(?:s|ing)?|overlap(?:s|ping)?|double[- ]?book(?:ed|ings?))"
CLASH_FILLER = (
    rf"(?:{EVENT}|calendars?|schedul(?:e|ing)|agenda|diary|any|all|an?|my|two|of|in|on|across|there"
    r"|is|are|i|am|i'm|have|get|each|other|with|between|about|if|when|whenever|as|soon|for)"
)
CLASHES = [
    pattern(rf"(?:{ASK}|watch|look out|flag)(?: {CLASH_FILLER})* {CLASH}(?: {CLASH_FILLER})*")
]

ALERTS = r"(?:all |my )*(?:alerts|notifications|messages|pings)"
PAUSES = [
    pattern(
        rf"(?:no {ALERTS}|(?:pause|hold|mute)(?: {ALERTS})?|not|(?:stay|be|keep) (?:quiet|silent)"
        r"|(?:don't|do not|never) (?:disturb|alert|message|ping|notify|bother) me)"
        r" (?P<when>(?:until|till|from|between|for|on|at|over|during|this|today|tomorrow)\b.*)"
    )
]
STOP_TELLING = (
    r"(?:please )?(?:mute|(?:stop (?:telling|alerting|notifying|messaging|bothering) me"
    r"|no more alerts|(?:never|don't|do not) (?:tell|alert|notify|message) me) (?:about|of))"
)
MUTED_WORD = (
    r"(?!(?:unless|except|if|when|until|on|at|that|but|for"
    r"|anything|it|them|this|alerts|all|me)\b)\S++"
)
MUTES = [
    pattern(
        rf"{STOP_TELLING} (?:(?:any |the )?{MAIL} from )?(?:the |my |any )?"
        rf"(?P<topic>{MUTED_WORD}(?: {MUTED_WORD}){{0,4}}?)(?: {MAIL})?(?: any ?more| again)?"
    )
]
STOPS = pattern(rf"{STOP_TELLING} ")
"""However such a line goes on, it asks for less and not for a watch."""

SENTENCES: dict[FormKind, list[re.Pattern[str]]] = {
    "expectation": EXPECTATIONS,
    "before_event": LEAD_TIMES,
    "i_owe_reply": OWED,
    "they_owe_reply": AWAITED,
    "clashes": CLASHES,
    "pause": PAUSES,
    "mute": MUTES,
}
NOT_A_NAME = re.compile(r"(?:the|my|our|an?|he|she|they|it|i|we|someone|anyone|nobody)\b")


@cached_by_line
def form_of(text: str) -> Form | None:
    text = re.sub(r"(?i),? (?:please|thanks)$", "", text[: LONGEST + 9].rstrip(".! "))
    return next(_forms(text), None) if len(text) <= LONGEST else None


def split_expectation(words: str) -> Form | None:
    """A filter, and then a deadline."""
    spaces = [found for found in TIME_START.finditer(words[:LONGEST]) if found[0] == " "]
    for space in spaces[-LONGEST_TIME_WORDS:] if len(words) <= LONGEST else ():
        wanted, when = words[: space.start()], words[space.end() :]
        if not read_rule(wanted) and (named := SOMEONE.fullmatch(wanted)):
            wanted = f'from:"{named[1]}"' if " " in named[1] else f"from:{named[1]}"
        if read_rule(wanted) and is_deadline(when):
            return Form("expectation", when, filter=wanted)
    return None


def _forms(text: str) -> Iterator[Form]:
    folded = fold(text)
    if (found := EXPECT.fullmatch(folded)) and (form := split_expectation(text[found.start(1) :])):
        yield form
    for kind, sentences in SENTENCES.items():
        for found in filter(None, (sentence.fullmatch(folded) for sentence in sentences)):
            parts = {
                name: text[slice(*found.span(name))].strip()
                for name, said in found.groupdict().items()
                if said
            }
            form = Form(
                kind, parts.get("when", ""), parts.get("sender", ""), parts.get("topic", ""), text
            )
            if _is_whole(form):
                yield form


def _is_whole(form: Form) -> bool:
    if NOT_A_NAME.match(fold(form.sender)) or (
        form.kind != "mute" and NOT_A_NAME.match(fold(form.topic))
    ):
        return False
    if any(find_phrases(form.topic)) and form.kind != "expectation":
        return False
    if form.kind == "pause":  # Hours alone are quiet hours, which the outline's reader takes.
        phrases = list(find_phrases(f"in {form.when.removeprefix('for ')}"))
        return bool(phrases) and not any(phrase.when.window for phrase in phrases)
    return form.kind != "expectation" or is_deadline(form.when)
