from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

from bot.heartbeat.tasks.editing import add_task, line_for, remove_task
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.template import DEFAULT
from tests.heartbeat.tasks.files import FILES

TEXTS = [text for text, _ in FILES.values()]


def read(text):
    return parse(text, datetime(2026, 12, 7, 9, tzinfo=UTC), ZoneInfo("Europe/Berlin"))


def check_round_trip(text, words):
    before = read(text)
    edited = add_task(text, words)
    after = read(edited)
    (task,) = [
        task
        for task in after.tasks
        if task.active
        and task not in before.tasks
        and task.key not in {old.key for old in before.tasks if old.active}
    ]
    assert task.text == " ".join(words.split())
    assert task.priority is None
    assert after.guidance == before.guidance
    assert {old.key for old in before.tasks} <= {new.key for new in after.tasks}
    assert remove_task(edited, task) == text
    return task


def test_a_new_task_joins_the_list():
    assert add_task(DEFAULT, "parcel news") == DEFAULT + "- parcel news\n"


@pytest.mark.parametrize(
    "text",
    [
        *TEXTS,
        "",
        "\ufeff# Tasks\r\n- Watch the shop",
        "## Completed\n- Old\n",
        "## Rules\n",
        "## Every day at 8\n- Send the news\n",
        "```\nopen",
        "<!-- open",
        "---\na: b\n---",
    ],
)
@pytest.mark.parametrize(
    "words",
    [
        "the plumber's reply",
        "two\nlines",
        "[x] ~~a~~ **b** <!-- c",
        "# Completed -->",
        "Rules:",
    ],
)
def test_whatever_is_typed_becomes_a_plain_watch(text, words):
    task = check_round_trip(text, words)
    assert (task.kind, task.schedule) == ("watch", None)


def test_a_new_task_keeps_its_own_schedule_or_filter():
    text = "## Every hour\n- Send the news\n"
    assert check_round_trip(text, "Fridays at 16:00 send the total").kind == "scheduled"
    assert check_round_trip(text, "from:boss").kind == "rule"


def test_an_active_task_is_not_added_twice():
    assert add_task(DEFAULT, "tell me when a deadline changes") == DEFAULT


def test_a_blank_task_is_refused():
    with pytest.raises(ValueError, match="Say what"):
        add_task(DEFAULT, " \n")


def test_removing_from_a_file_that_has_changed():
    (task,) = read("- Watch the shop\n").tasks
    assert remove_task("- Watch the bank\n* Watch the shop\n", task) == "- Watch the bank\n"
    assert remove_task("- Watch the bank\n", task) == "- Watch the bank\n"


@pytest.mark.parametrize("name", FILES)
def test_removing_one_task_leaves_the_others(name):
    text = FILES[name][0]
    tasks = read(text).tasks
    for task in tasks:
        left = [other.key for other in read(remove_task(text, task)).tasks]
        assert left == [other.key for other in tasks if other is not task]


KNOWN_LINES = st.sampled_from(sorted({line for text in TEXTS for line in text.splitlines()}))
LINES = KNOWN_LINES | st.text(max_size=12) | st.text('-#*[]|<!>`:~x 1"', max_size=8)
ANY_FILE = st.builds(str.join, st.sampled_from(["\n", "\r\n"]), st.lists(LINES, max_size=12))


@seed(1)
@settings(max_examples=500, deadline=None, database=None)
@given(ANY_FILE)
def test_any_file_can_be_read(text):
    tasks = read(text).tasks
    assert len({task.key for task in tasks}) == len(tasks)
    assert all(task.text and 1 <= task.first_line <= task.last_line for task in tasks)


@seed(2)
@settings(max_examples=300, deadline=None, database=None)
@given(ANY_FILE, LINES.filter(str.split))
def test_adding_then_removing_changes_nothing(text, words):
    assume((edited := add_task(text, words)) != text)
    wanted = line_for(words)[1]
    assume(wanted.key not in {old.key for old in (*read(text).tasks, *read(text).notes)})
    assert wanted.key in {new.key for new in (*read(edited).tasks, *read(edited).notes)}
    assert remove_task(edited, wanted) == text
