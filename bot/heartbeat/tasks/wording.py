"""What the wording of a line shows: a request, a rule of conduct, or the name of a section."""

import re
from typing import Literal

from bot.heartbeat.tasks.rule import TYPED_FIELD
from bot.schedule.vocabulary import any_of, fold
from bot.text.words import word_set

Role = Literal["tasks", "guidance", "mixed", "inactive"]

WORD = re.compile(r"[a-z]+(?:['-][a-z]+)*|[^\W\da-z_]+")
SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])")
LABELLED = re.compile(r"(\w{2,12})(?::|：) ?(.*)")


def one_of(words: str) -> str:
    """Alternatives from a list with commas."""
    return any_of(word.strip() for word in words.split(","))


# Requests

POLITE = (
    r"\W*+(?:(?:please|also|and|then|always|just|can you|could you|i want you to"
    r"|i'd like you to|remember to|make sure to|(?:don't|do not) forget to),? |请|帮我)*+"
)
TELL = r"(?:(?:tell|alert|notify|warn|ping|message|text|inform) (?:me|us|the user)|let me know)"
WATCH_VERB = one_of("""
    watch, monitor, track, flag, look out, keep an eye, keep track, keep watch, keep tabs,
    keep a lookout, keep on top, stay on top, be on the lookout""")
CHECK_VERB = one_of("check, look, scan, poll, see if, see whether, go through, search, triage")
WORK_VERB = one_of("""
    remind, send, summarise, summarize, brief, give, show, draft, write, prepare, compile, find,
    fetch, get, pick, suggest, ask, read, collect, gather, create, generate, make me, verify,
    confirm, chase, follow up, nudge, wish, greet, say, recommend, count, calculate, tidy, clean""")
# These are nouns as often as verbs, so an object must follow: "review my day", "review queue".
NOUN_OR_VERB = one_of("review, list, report, update, run, post, plan, share, email, alert, notify")
OBJECT = one_of("me, my, the, any, all, a, an, on, if, when, what, today's, yesterday's, new")
DO = rf"(?:{WORK_VERB}|{NOUN_OR_VERB} {OBJECT})\b"
CJK_WATCH = one_of("留意, 关注, 监控, 監視, 注意, 告诉我, 通知我, 知らせ, 教えて, 通知して")
CJK_CHECK = one_of("检查, 查看, 檢查, 確認, チェック")
CJK_WORK = one_of(
    "汇总, 总结, 整理, 提醒, 发送, 发给我, 生成, 播报, まとめ, 要約, リマインド, 送って"
)

REQUEST = re.compile(
    rf"{POLITE}(?:(?:{TELL}|{WATCH_VERB}|{CHECK_VERB}|keep me|i(?: want|'d like| need) to know"
    rf"|don't let me (?:miss|forget))\b|{DO})"
)
REQUEST_INSIDE = re.compile(rf"\b(?:{TELL}|remind me|send me)\b|{CJK_WATCH}|{CJK_CHECK}|{CJK_WORK}")
CONDITION = re.compile(
    r"\b(?:if|when|whenever|whether|unless|in case|as soon as|once(?! an? | per | every ))\b"
    r"|如果|一旦|若|的话|[^小]时[,告通提]|たら|れば|場合|とき"
)
WATCHES = re.compile(
    rf"{POLITE}(?:{WATCH_VERB}|{TELL} (?:about|of|if|when|whenever|as soon as|immediately"
    r"|right away)|(?:alert|notify|warn)|if|when|whenever|anything|any)\b"
    r"|.{0,40}?(?:留意|关注|监控|監視|如果|一旦|たら|れば)"
)
CHECKS = re.compile(rf"{POLITE}{CHECK_VERB}\b|.{{0,40}}?{CJK_CHECK}")
ERRAND_VERB = one_of("""
    call, phone, ring, text, email, message, contact, reply, meet, visit, see, pay, buy, order,
    book, renew, cancel, return, submit, file, sign, apply, register, take, bring, put, drop off,
    water, feed, walk, wash, go, do, make, finish, start, fix, change, move, transfer, back up,
    pack, thank, congratulate, invite, attend, print, post, tell""")
# Something to do, as opposed to something to hear of.
ERRAND = re.compile(
    rf"{POLITE}(?!{TELL} (?:about|of)\b|.*\bany(?:thing)?\b)"
    rf"(?:{DO}|{ERRAND_VERB} (?!from |about |with |of ))"
)
REMINDS = re.compile(r"\bremind me\b|提醒我|リマインド")

OVERDUE = re.compile(r"\b(?:overdue|past due|(?:is|are) late|not (?:been )?paid|unpaid)\b")
DUE = re.compile(r"\b(?:due|invoices?|expir\w+)\b")
DAYS_BRIEF = re.compile(
    rf"{POLITE}(?:(?:send|give|show) me |run )?"
    r"(?:/?(?<=/)today|(?:the |my |a )?(?:day's|daily|today's) brief)[.!]?"
)
ABOUT_MY_DAY = re.compile(r"\bbrief\w*\b.*\b(?:my|the) day\b|\bmorning brief")

# Rules of conduct

FORBIDS = re.compile(r"(?:never|don't|do not|avoid|ignore|skip)\b")
CONDUCT = re.compile(
    rf"\W*+(?:please )?(?!{WATCH_VERB}\b)(?:"
    r"(?:never|don't|do not|avoid|ignore|skip|prefer)\b(?! let me (?:miss|forget)| forget)"
    r"|(?:be|stay|remain|use|respect|assume|treat|speak|otherwise|no(?! (?:reply|answer) from)) "
    r"|(?:reply|respond|answer|write) (?:in|with|only|briefly|like)\b"
    r"|keep (?!me )"
    rf"|always (?!{TELL}|{WATCH_VERB}|{CHECK_VERB}|remind|send me)"
    r"|only \w+(?: \w+)? (?:if|when|between|during|for|once|after|before)\b"
    r"|(?:note|notes|nb|tip|rule|remember|example|e\.g\.|last (?:updated|run|checked)) ?[:,]"
    r"|(?:if|when) (?:nothing|there(?:'s| is) nothing|all is|everything|unsure|in doubt|none"
    r"|you(?:'re| are)? (?:unsure|not sure))\b"
    r"|this (?:file|list|checklist|document)\b|add (?:your |new )?tasks\b"
    r"|不要(?!忘)|别(?!忘)|请勿|禁止|避免|保持|注意:|备注|如果?没有?(?:事|新|异常|任何))"
    r"|.*(?:不要打扰|勿扰|免打扰|要简[短洁])"
    r"|.*(?:ないで(?:ください)?|しない(?:こと)?|禁止|簡潔に)[。.]?$"
)
ALL_CLEAR = "heartbeat_ok"
STATEMENT = re.compile(
    r"(?:i|i'm|we|you|my \w+(?: \w+)? (?:is|are)|(?:our|the) \w+ (?:is|are)) "
    r"(?!(?:am |are )?(?:still )?(?:waiting|expecting)\b)"
)
PLACEHOLDER = re.compile(
    r"\W*(?:none|nothing|n/a|tbd|todo|empty|no \w* ?tasks|无|暂无|なし)\b.{,9}"
)
QUIET_CUE = re.compile(
    r"quiet|silent|disturb|asleep|sleep|night|\bdnd\b|no (?:alerts|messages|notifications|pings)"
    r"|(?:don't|do not|never) (?:message|ping|notify|alert|contact|bother|wake|text|send|write)"
    r"|打扰|勿扰|安静|静默|休息|夜|静か|通知しない|連絡しない"
)
AWAKE_CUE = re.compile(
    r"(?:active|waking)[ _]?hours|only (?:message|ping|notify|alert|contact)|\boutside\b"
)

# Section names

INACTIVE_WORDS = """
    completed complete done finished archive archived paused disabled inactive snoozed cancelled
    canceled retired resolved someday hold history log changelog"""
GUIDANCE_WORDS = """
    rules rule notes note guidelines guidance style tone preferences principles context background
    examples example format formatting constraints boundaries etiquette policy reference tips
    config configuration settings about purpose overview behaviour behavior don'ts contacts
    template conventions output"""
GENERIC_WORDS = word_set("""
    heartbeat heartbeats md task tasks todo todos to-do checklist checklists list lists check checks
    watch watches watching watchlist monitor monitoring track tracking routine routines periodic
    recurring scheduled schedule active current ongoing standing regular general other others misc
    also more things thing items item stuff alerts reminders reminder jobs always anytime priority
    high medium low urgent important my me your the a an of to for on out in at and or these this
    those following below each every any all do run through go look keep eye please couple few
    tell let know notify alert if when about happen happens them is are here what i want you
    rotate times per day periodically one-off once only regularly""")
# Words that may stand beside a section's keyword. "Release notes" is a topic, not a section.
QUALIFIERS = GENERIC_WORDS | word_set("""
    recently already old not now yet week month response reply message messages notification
    writing house ground hard golden safety personal additional extra some communication user
    voice guide file quick key global agent assistant self""")
KEYWORDS: dict[Role, frozenset[str]] = {
    "inactive": word_set(INACTIVE_WORDS),
    "guidance": word_set(GUIDANCE_WORDS),
    "mixed": word_set("instructions instruction"),
}
NAMES: dict[Role, re.Pattern[str]] = {
    "inactive": re.compile(r"已完成|完了|已暂停|暂停|停止中|一時停止|归档|済み"),
    "guidance": re.compile(
        r"not to do|^(?:do not|don't|never)\b|(?:quiet|active|waking) (?:hours|time)|stay quiet"
        r"|do not disturb|^how (?:to|this|it)\b|^when (?:not )?to\b"
        r"|^(?:things to )?(?:avoid|ignore|keep in mind)|^(?:things )?to remember$"
        r"|不要|规则|規則|原则|注意事项|备注|说明|风格|示例|打扰|勿扰|静默"
        r"|ルール|注意事項|メモ|備考|禁止|方針|しないこと|いけない|^注意$"
    ),
}
CJK_GENERIC = re.compile(
    r"心跳|任务|任務|清单|随时|关注|定期|检查|监控|事项|待办|以下|执行|的"
    r"|ハートビート|タスク|常時|随時|監視|チェック|リスト|確認|やること|すること|の"
)
LONGEST_NAME = 8  # Words. A longer heading is a sentence, or a comment that starts with "#".

EXAMPLE = re.compile(r"\b(?:examples?|like this|for instance)\b|例如|示例")
STEPS = re.compile(r"\b(?:steps?|in order|procedure|workflow)\b|步骤|流程|手順|順番")
REFERS_BACK = re.compile(
    r"^(?:then|finally|next|if so|if any|if yes)\b|\b(?:them|those|the (?:results?|total))\b"
    r"|然后|最后|それ|最後"
)


def words_of(text: str) -> list[str]:
    return WORD.findall(fold(text))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(text) if sentence]


def asks(text: str) -> bool:
    """Whether the text begins as a request to the assistant."""
    return bool(REQUEST.match(fold(text)) or TYPED_FIELD.match(text))


def asks_anywhere(text: str) -> bool:
    return any(
        (asks(sentence) or REQUEST_INSIDE.search(fold(sentence))) and not is_conduct(sentence)
        for sentence in sentences(text)
    )


def is_conduct(text: str) -> bool:
    """Whether the text says how to behave, and not what to do or to watch."""
    folded = fold(text)
    if CONDUCT.match(folded):
        return True
    return ALL_CLEAR in folded and not (WATCHES.match(folded) or CHECKS.match(folded))


def due_dates(text: str) -> Literal["before", "after"] | None:
    """For a watch about due dates, on which side of one its writer wants to hear."""
    return "after" if OVERDUE.search(fold(text)) else "before" if DUE.search(fold(text)) else None


def is_sentence(text: str) -> bool:
    return text.endswith((".", "。")) or len(text.split()) > LONGEST_NAME


def is_generic(text: str) -> bool:
    """Whether the text names no subject: "Active tasks", "Keep an eye on the following"."""
    return GENERIC_WORDS.issuperset(words_of(CJK_GENERIC.sub(" ", text)))


def role_of(title: str) -> Role | None:
    """What a section holds, if its name says."""
    words = words_of(title.partition("(")[0])
    if len(words) > LONGEST_NAME:
        return None
    name = " ".join(words)
    for role, pattern in NAMES.items():
        if pattern.search(name) and not asks(title):
            return role
    keywords = frozenset().union(*KEYWORDS.values())
    if all(word in QUALIFIERS or word in keywords for word in words):
        for role, its_words in KEYWORDS.items():
            if its_words.intersection(words) and not asks(title):
                # The whole file may be called "Heartbeat notes".
                return None if role != "inactive" and name.startswith("heartbeat") else role
    return "tasks" if title and is_generic(title) and not name.startswith("heartbeat") else None
