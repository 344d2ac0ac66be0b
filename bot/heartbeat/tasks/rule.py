"""Tasks written as filters, which are decided in code."""

import re
import unicodedata
from dataclasses import dataclass, replace

from bot.heartbeat.tasks.caching import cached_by_line
from bot.text.i18n import _, all_of, one_of
from bot.text.words import word_set

FIELDS = {"from": "from", "subject": "subject", "title": "subject", "source": "source"}
FIELD = rf"(?:{'|'.join(FIELDS)})"
QUOTED = r'["“„][^"“”„]{1,300}["”“]|「[^「」]{1,300}」|(?<!\w)[‘\'][^‘’\']{1,300}[’\'](?!\w)'
TOKEN = re.compile(
    rf"(?P<comma>[,，、])|(?P<minus>-)?(?:(?P<field>{FIELD}): ?)?"
    rf"(?:(?P<quoted>{QUOTED})|(?P<word>[^\s,，、]+))",
    re.IGNORECASE | re.ASCII,
)
# As typed in a search box. With a space, "from: the bank" may well be prose.
TYPED_FIELD = re.compile(rf"(?<![\w-])-?{FIELD}:\S+", re.IGNORECASE)
EMPTY_FIELD = re.compile(rf'(?<![\w-])-?{FIELD}:(?= ?(?:""|“”|$))', re.IGNORECASE)
FILLER = word_set("""
    please tell alert notify ping message let me know watch look check flag keep an eye out
    about for of on if when whenever a the any anything every all new and also something
    mail mails email emails e-mail e-mails messages item items post posts news article articles
    that which with is are there i get see it arrives arrive comes in appears shows up
    mention mentions mentioned mentioning contains containing matches matching says saying
    phrase word words
""")
MOST_WORDS_IN_A_VALUE = 4
UNQUOTED_PHRASE = re.compile(
    rf"\b({FIELD}:)(\w+(?: (?!(?:or|and|if|when|unless)\b)\w++(?!:)){{1,3}})", re.IGNORECASE
)

ACCENTS = re.compile("[\u0300-\u036f\u00ad\u200b]")
PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "’": "'"})
# Chinese and Japanese have no spaces of their own, so any there come from line wrapping.
SPACE_IN_CJK = re.compile("(?<=[ぁ-鿿]) | (?=[ぁ-鿿])")

Fields = dict[str | None, str]


@dataclass(frozen=True, slots=True)
class Term:
    field: str | None  # None looks in the title and the text.
    value: str
    is_whole: bool = False
    """It does not find a longer word, except its plural: "Dan" is not "Daniel"."""

    def found_in(self, fields: Fields) -> bool:
        first_word, pattern = _search_for(self.value, self.field)
        if self.is_whole and self.value[-1].isascii() and self.value[-1].isalnum():
            pattern += "(?:e?s)?(?![a-z0-9])"
        # Most terms are absent, which a plain search finds out many times faster.
        return first_word in fields[self.field] and bool(re.search(pattern, fields[self.field]))

    def describe(self) -> str:
        return {
            "from": _("from “{words}”", words=self.value),
            "subject": _("subject has “{words}”", words=self.value),
            "source": _("source has “{words}”", words=self.value),
            None: _("mentions “{words}”", words=self.value),
        }[self.field]


@dataclass(frozen=True)
class Rule:
    """One term of every group must be found, and no excluded term."""

    groups: tuple[tuple[Term, ...], ...]
    excluded: tuple[Term, ...] = ()

    def matches(self, fields: Fields) -> bool:
        wanted = all(any(term.found_in(fields) for term in group) for group in self.groups)
        return wanted and not any(term.found_in(fields) for term in self.excluded)

    def with_whole_names(self) -> "Rule":
        groups = (tuple(replace(t, is_whole=t.field == "from") for t in g) for g in self.groups)
        return replace(self, groups=tuple(groups))

    def only(self, field: str) -> "Rule":
        """What it asks of that one field."""
        return Rule(tuple(g for g in self.groups if all(term.field == field for term in g)))

    def terms(self) -> list[Term]:
        return [term for group in self.groups for term in group]

    def describe(self) -> str:
        groups = [one_of(term.describe() for term in group) for group in self.groups]
        has_choice = any(len(group) > 1 for group in self.groups)
        words = _(", and ").join(groups) if has_choice else all_of(groups)
        unless = one_of(term.describe() for term in self.excluded)
        return _("{terms}, unless {excluded}", terms=words, excluded=unless) if unless else words


def searchable(
    *, author: str | None = "", title: str | None = "", source: str = "", text: str = ""
) -> Fields:
    """An item as rules see it. This is the slow part of matching, so it is done once for all."""
    subject = _plain(title or "")
    return {
        "from": _plain(author or ""),
        "subject": subject,
        "source": _plain(source),
        None: f"{subject}\n{_plain(text)}",
    }


def read_rule(text: str) -> Rule | None:
    """None unless every word is a term or filler: any other word needs a model to judge it."""
    groups: list[list[Term]] = []
    excluded: list[Term] = []
    group: list[Term] = []  # The one that the last wanted term went into.
    after_or = after_comma = in_list = may_list = False
    tokens = list(TOKEN.finditer(text.replace("`", "").rstrip(".!。")))[::-1]
    while tokens:
        token = tokens.pop()
        if token[0].lower() in ("or", "|"):
            after_or = bool(groups)
            continue
        # The "and" of "a, b and c" stands for a comma.
        if token["comma"] or (token[0] == "and" and (in_list or after_comma)):
            after_comma = may_list
            continue
        if _is_filler(token):
            after_comma = may_list = False
            continue
        field = FIELDS[token["field"].lower()] if token["field"] else None
        if not (field or token["quoted"] or token["minus"]):
            # "from:alice OR bob" and "from:alice, bob", but not "subject:1,000".
            if not (after_or or (after_comma and group[-1].field and _may_go_on(token))):
                return None
            field = group[-1].field
        term = Term(field, _value(token, tokens))
        if not _plain(term.value) or term.value.startswith(tuple('"“(')):
            return None
        may_list = not token["minus"]
        in_list = may_list and after_comma and field == group[-1].field
        if token["minus"]:
            excluded.append(term)
        elif after_or or in_list:
            group.append(term)
        elif after_comma and any(earlier[0].field == field for earlier in groups):
            return None  # "from:a subject:x, from:b subject:y" is two rules.
        else:
            group = _group_for(term, groups)
            group.append(term)
        after_or = after_comma = False
    return Rule(tuple(map(tuple, groups)), tuple(excluded)) if groups else None


def with_phrase_quoted(text: str) -> str | None:
    """The filter that `subject:payment failed` was meant to be, if quotes are all that it lacks."""
    quoted = UNQUOTED_PHRASE.sub(r'\1"\2"', text)
    return quoted if read_rule(quoted) else None


@cached_by_line
def _search_for(value: str, field: str | None) -> tuple[str, str]:
    """A term's first word, and its pattern."""
    words = _plain(value).split()
    # "ann" must not find "Joanna", yet "invoice" should find "invoices".
    # A source is the exception, so that "mail" finds the kind "email".
    at_word_start = field != "source" and re.match("[a-z0-9]", words[0])
    start = "(?<![a-z0-9])" if at_word_start else ""
    return words[0], start + " ?".join(map(re.escape, words))


def _group_for(term: Term, groups: list[list[Term]]) -> list[Term]:
    """An item has one author, so a second sender can only be an alternative."""
    for group in groups:
        if all(each.field == "from" for each in (term, *group)):
            return group
    groups.append([])
    return groups[-1]


def _may_go_on(token: re.Match[str]) -> bool:
    return token[0][0].isalpha() or "@" in token[0]


def _is_filler(token: re.Match[str]) -> bool:
    return token[0].lower().strip(":-–—") in FILLER or not token[0].strip(":-–—")


def _value(token: re.Match[str], later: list[re.Match[str]]) -> str:
    if token["quoted"]:
        return token["quoted"][1:-1].strip()
    words = [token["word"]]
    # In "from: Marta Quill" the capitals show how far the value goes.
    while token["field"] and later and len(words) < MOST_WORDS_IN_A_VALUE:
        word = later[-1][0]
        is_plain_word = word == later[-1]["word"] and word not in ("OR", "AND")
        if not (is_plain_word and word[0].isupper() and words[0][0].isupper()):
            break
        words.append(later.pop()[0])
    return " ".join(words).removeprefix("*")


def _plain(text: str) -> str:
    letters = ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return SPACE_IN_CJK.sub("", " ".join(letters.translate(PLAIN_LETTERS).split()))
