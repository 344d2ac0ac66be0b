"""Whatever people type, through the real intake, and whatever a client searches for."""

from contextlib import suppress

import pytest
from hypothesis import strategies as st

from bot.chat.commands.menu import COMMANDS
from bot.memory.queries import QUERIES, QueryError
from channels.messages import Tap
from tests.fuzz.support import NUMBERS, for_any, made_of, nearly
from tests.rig import ADA, BEN

SEARCH = [
    "roof",
    "AND",
    "OR",
    "NOT",
    "NEAR(",
    *"\"'*^:-+(){}%_\\&|!;",
    "in May",
    "last week",
    "0000",
]
VERBS = ["cancel", "done", "snooze", "remove", "why", "off", "high on", "actions", "memory"]
WHEN = ["in", "every", "at", "min", "years", "day", "tomorrow", "22:00-08:00", "25:61", "UTC+"]
OTHERS = [
    "from:",
    "subject:",
    "../",
    "Berlin",
    "**",
    "[x]",
    "<!--",
    "#",
    "```",
    "\0",
    "\ud83d",
    "\n",
]
ARGUMENTS = st.lists(st.sampled_from(SEARCH + VERBS + WHEN + OTHERS + NUMBERS), max_size=4)
WORDS = made_of(*SEARCH, *NUMBERS, " ", most=5)


@pytest.fixture
async def lived_in(rig):
    await rig.say("/remind in 1 hour fix the roof")
    await rig.say("/remind in 1 hour feed the ferret", BEN)
    await rig.news("The roof leaks.")
    await rig.news("The ferret is on the roof.", BEN)
    return rig


@for_any(name=st.sampled_from(sorted(COMMANDS)), words=ARGUMENTS, examples=120)
async def test_every_command_answers_any_argument(lived_in, caplog, name, words):
    reply = await lived_in.ask(" ".join([f"/{name}", *words]))
    assert reply and "went wrong" not in reply and "ferret" not in reply
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
    assert lived_in.fakes["telegram"].rejections == [] and lived_in.model.requests == []


BUTTONS = ["approve", "deny", "action approve", "action instead", "action undo", "alert more"]


@for_any(name=st.sampled_from([*BUTTONS, "action", "alert"]), words=ARGUMENTS, examples=120)
async def test_any_button_s_payload_is_answered(lived_in, caplog, name, words):
    replies = await lived_in.say(Tap(" ".join([f"/{name}", *words])))
    assert replies and not any("went wrong" in one.text or "ferret" in one.text for one in replies)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


NUMBER = st.integers(-2, 60) | st.sampled_from([2**63 - 1, -(2**63), 2**63, 10**15])
FIELDS = nearly(
    **dict.fromkeys(["query", "kind", "chunk_id", "user_email_hint"], WORDS),
    **dict.fromkeys(["source_kinds", "source_ids", "entity_ids"], st.lists(WORDS, max_size=1)),
    **dict.fromkeys(["since_ms", "until_ms", "offset"], NUMBER),
    k=st.integers(1, 50),
)


@for_any(query=st.sampled_from(QUERIES), fields=FIELDS, examples=150)
async def test_any_query_is_answered_from_ones_own_memory_or_refused(lived_in, query, fields):
    given = {name: fields[name] for name in query.arguments.model_fields if name in fields}
    user = await lived_in.user(ADA)
    with suppress(QueryError):
        assert "ferret" not in str(
            await query.run(lived_in.app.memory, user.id, query.parse(given))
        )


@for_any(noise=made_of(*"\"'*^:-+(){}%\\&|!;", most=4, awkward=[" "]), examples=40)
async def test_no_punctuation_is_taken_for_query_syntax(lived_in, noise):
    found = await lived_in.app.memory.search((await lived_in.user()).id, f"{noise} leaks {noise}")
    assert [chunk.content for chunk in found] == ["The roof leaks."]
