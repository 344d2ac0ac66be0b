"""Finding who and what a text names, by patterns alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.memory.terms import STOP_WORDS
from bot.text.words import word_set

KINDS = ("person", "email", "organization", "url", "handle", "topic")
LONGEST = 200

URL = re.compile(r"\bhttps?://[^\s<>\"'`\]）。，]+", re.IGNORECASE)
ADDRESS = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}@[\w-]+(?:\.[\w-]+)+")
HANDLE = re.compile(r"(?<![\w@./])@([A-Za-z_](?:[\w.-]{0,30}\w))")
TOPIC = re.compile(r"(?<![\w#&/])#(?![0-9a-f]{6}\b)([^\W\d_][\w/-]*\w)|\[\[([^\[\]|#\n]+)[]|#]")

UPPER = "".join(char for char in map(chr, range(0x530)) if char.isupper())
NAME_WORD = rf"[{UPPER}](?:[^\W\d_]|[-'’](?=[{UPPER}]))+\b"
NAME = re.compile(
    rf"\b(?:(?P<honorific>Dr|Mr|Mrs|Ms|Prof|Dear|Hi|Hello)\.? )?"
    rf"(?P<name>{NAME_WORD}(?:(?: (?:&|van|von|de|da|del|bin)|,(?= (?:Inc|Ltd|LLC)\b)|"
    rf"(?:(?<=University)|(?<=Bank)|(?<=Institute)|(?<=Ministry)) of)? {NAME_WORD})*)"
)


ORGANIZATION_WORDS = word_set("""
    ag agency airlines airways association bank bv clinic co college company corp corporation
    council foundation gmbh group holdings hospital inc industries institute insurance labs llc llp
    ltd ministry partners plc school services society systems team technologies university
""")
TOPIC_WORDS = word_set("""
    airport avenue beach bridge city club conference cup day east festival hall hotel island lake
    las los meeting mount museum new north park plan program project report review river road room
    san south square states station street summit united update week west
""")
NOT_IN_NAMES = STOP_WORDS | word_set("""
    monday tuesday wednesday thursday friday saturday sunday january february march july september
    october november december today tomorrow yesterday last next ask call email meet met tell see
    saw send sent ping remind please thanks thank hey hi hello dear best kind regards good great
    happy congrats sorry wow oh ok yes yeah fwd subject everyone
""")


@dataclass(frozen=True)
class Entity:
    kind: str
    surface: str
    person_id: str | None = None
    """For an address, the person whose name stood beside it."""

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.surface.lower()}"


def normal_kind(kind: str) -> str:
    return kind.strip().lower().replace("organisation", "organization")


def normal_id(entity_id: str) -> str:
    kind, _, surface = entity_id.partition(":")
    return f"{normal_kind(kind)}:{' '.join(surface.lower().split())}"


def in_header(header: str) -> list[Entity]:
    """From an author or a recipient: a name, an address, or `Name <address>`."""
    header = header[: 2 * LONGEST]
    addresses = ADDRESS.findall(header)
    name = " ".join(ADDRESS.sub("", header).split()).strip("\"'<>(), ")
    if not name or name.startswith("[") or len(name) > LONGEST:
        return [Entity("email", address) for address in addresses]
    if name.startswith("@"):
        named = Entity("handle", name[1:])
    elif _has(ORGANIZATION_WORDS, name.split()):
        named = Entity("organization", name)
    else:
        family, comma, given = name.partition(", ")
        named = Entity("person", f"{given} {family}" if comma and " " not in family else name)
    return [named, *(Entity("email", address, named.id) for address in addresses)]


def in_text(text: str) -> list[Entity]:
    found = [Entity("url", _trim_url(url)) for url in URL.findall(text)]
    text = URL.sub("\n", text)
    found += [Entity("email", address) for address in ADDRESS.findall(text)]
    text = ADDRESS.sub("\n", text)
    found += [Entity("handle", handle) for handle in HANDLE.findall(text)]
    found += [Entity("topic", " ".join((tag or link).split())) for tag, link in TOPIC.findall(text)]
    found += _names(TOPIC.sub("\n", text))
    return [entity for entity in found if 0 < len(entity.surface) <= LONGEST]


def _trim_url(url: str) -> str:
    """Drop the punctuation of the sentence around it."""
    url = url.rstrip(".,;:!?*")
    return url.rstrip(").,") if url.count(")") > url.count("(") else url


def _names(text: str) -> Iterator[Entity]:
    for match in NAME.finditer(text):
        words = match["name"].split()
        while words and words[0].lower() in NOT_IN_NAMES:
            del words[0]
        while words and words[-1].lower() in NOT_IN_NAMES:
            del words[-1]
        if kind := _kind_of(words, addressed=match["honorific"] is not None):
            yield Entity(kind, " ".join(words))


def _kind_of(words: list[str], *, addressed: bool) -> str | None:
    if len(words) == 1:
        # Any word has a capital at the start of a sentence, so one alone proves nothing.
        return "person" if addressed and not _has(ORGANIZATION_WORDS, words) else None
    if not 2 <= len(words) <= 5:
        return None
    if _has(ORGANIZATION_WORDS, words) or "&" in words:
        return "organization"
    if _has(NOT_IN_NAMES, words) or all(word.isupper() for word in words):
        return None
    if _has(TOPIC_WORDS, words) or len(words) > 3 or any(word.isupper() for word in words):
        return "topic"
    return "person"


def _has(vocabulary: frozenset[str], words: list[str]) -> bool:
    return any(word.lower().strip(".,") in vocabulary for word in words)
