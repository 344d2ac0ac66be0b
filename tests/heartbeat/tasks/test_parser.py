import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.template import DEFAULT
from tests.heartbeat.tasks.files import FILES
from tests.support import public_data

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 12, 7, 9, 0, tzinfo=UTC)


def read(text, now=NOW):
    return parse(text, now, BERLIN)


def only_task(text, now=NOW):
    (task,) = read(text, now).tasks
    return task


def meaning(task):
    return task.kind, task.schedule and task.schedule.describe(BERLIN)


def test_the_shared_files():
    paths = sorted(public_data("heartbeat-files").glob("*.md"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
        active = [task for task in read(path.read_bytes().decode()).tasks if task.active]
        everything = "\n".join(task.text.lower() for task in active)
        scheduled = "\n".join(task.text.lower() for task in active if task.schedule)
        for phrase in expected["active"]:
            assert phrase.lower() in everything, path.name
            assert (phrase.lower() in scheduled) == (phrase in expected["scheduled"]), path.name
        for phrase in expected["not_tasks"]:
            assert phrase.lower() not in everything, path.name


@pytest.mark.parametrize("name", FILES)
def test_files_in_many_styles(name):
    text, expected = FILES[name]
    active = [task for task in read(text).tasks if task.active]
    assert len(active) == len(expected), [task.text for task in active]
    for task, (phrase, *rest) in zip(active, expected, strict=True):
        assert phrase in task.text
        assert meaning(task) == tuple(rest), task.text


def test_the_starting_file():
    found = read(DEFAULT)
    assert [(task.kind, task.needs) for task in found.tasks] == [
        ("watch", {"email"}),
        ("watch", set()),
        ("health", set()),
    ]
    assert not found.guidance and not found.warnings


@pytest.mark.parametrize(
    "line",
    [
        "Tell me if Monday's meeting moves",
        "Tell me if the daily report fails",
        "Daily report failures",
        "Friday meeting changes",
        "Tell me when the job that runs every hour stops",
        "Tell me if the stand-up (Mondays at 9) moves",
        "Watch for mail about the party on Friday at 7pm",
        "anything that needs an answer today",
        "Today, watch for the parcel",
        "Watch for outages on weekends",
        "Tell me if the server goes quiet between 1am and 5am",
        "Tell me about news of power tools going down in price",
        "Tell me if an upcoming meeting is cancelled",
        'Tell me if Sam seems upset about the "big launch"',
        "Always tell me when my sister writes",
        "if anyone gives notice",
        "new work enquiries",
        "Keep tabs on the Acme deal",
        "Stay on top of invoices",
        "Be on the lookout for cheap flights",
        "I am waiting for a parcel",
        "每日报告失败时告诉我",
    ],
)
def test_plain_watches(line):
    assert meaning(only_task(f"- {line}")) == ("watch", None)


@pytest.mark.parametrize(
    ("line", "kind", "schedule"),
    [
        ("every 30 minutes check the inbox for urgent mail", "watch", "every 30 minutes"),
        ("Check my mail hourly", "watch", "every hour"),
        ("Check if the landlord has answered every 2 hours", "watch", "every 2 hours"),
        ("Tell me if the shop restocks (daily)", "watch", "every day at 09:00"),
        ("Review my inbox every 15 minutes", "watch", "every 15 minutes"),
        ("Every hour read my mail and flag urgent things", "watch", "every hour"),
        ("Every hour: check for urgent emails and summarize them", "watch", "every hour"),
        ("Every hour review my goals", "scheduled", "every hour"),
        ("Every hour: from:boss", "rule", "every hour"),
        ("Every 2 hours remind me to stretch", "scheduled", "every 2 hours"),
        ("Every 4 hours summarise new mail", "scheduled", "every 4 hours"),
        ("Every day at 9 check for urgent mail", "scheduled", "every day at 09:00"),
        ("every morning at 8, brief me on my day", "scheduled", "every day at 08:00"),
        ("Every night at 23:00: read the log", "scheduled", "every day at 23:00"),
        ("08:00 send me the news", "scheduled", "every day at 08:00"),
        ("Remind me tomorrow at 9 to call Ola", "scheduled", "Tue 8 Dec 2026 09:00 CET"),
        ("On 1 April, remind me to renew the lease", "scheduled", "Thu 1 Apr 2027 09:00 CEST"),
        ("On 3 March, call Mum", "scheduled", "Wed 3 Mar 2027 09:00 CET"),
        ("Every day except Sunday at 8 brief me", "scheduled", "every day except Sunday at 08:00"),
        ("Every day at 8 brief me except on weekends", "scheduled", "every weekday at 08:00"),
        ("Every day at 8, not on weekends, brief me", "scheduled", "every weekday at 08:00"),
        ("Every morning tell me about the call at 3pm", "scheduled", "every day at 08:00"),
        ('Tell me about "every day at 9"', "rule", None),
        ("subject:daily", "rule", None),
        ("Tell me if one of my sources stops working", "health", None),
        ("Remind me before each meeting", "events", None),
    ],
)
def test_kinds(line, kind, schedule):
    task = only_task(f"- {line}")
    assert meaning(task) == (kind, schedule)
    assert (task.rule is not None) == (kind == "rule")


def test_tags():
    task = only_task("- [ ] [high|paused] Watch [the docs](https://example.org)")
    assert (task.text, task.priority) == ("Watch [the docs](https://example.org)", "high")
    assert not task.active
    assert only_task("- [JIRA] tickets for me").text == "[JIRA] tickets for me"


def test_a_key_follows_only_the_words_and_the_schedule():
    key = only_task("- Tomorrow at 9 remind me to call").key
    later = NOW + timedelta(days=40)
    assert only_task("# A\n\n1. [high] tomorrow  at 9 remind me to call.", later).key == key
    assert only_task("- Tomorrow at 10 remind me to call").key != key
    assert only_task("## Daily\n- Send news").key != only_task("## Weekly\n- Send news").key


def test_a_task_spans_its_steps():
    task = only_task("# A\n\n## Report (Fridays)\n1. Find receipts\n2. Add them up\n\n## Notes\n")
    assert (task.first_line, task.last_line) == (3, 5)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("- On 2020-01-01 remind me to file", "has passed"),
        ("- On 03/04 remind me to file", "day/month"),
        ("- Tell me about my flight on 3 March", "“on 3 March” seems to need a clock"),
        ("- Jeden Freitag um 16 Uhr: Wochenrückblick", "seems to need a clock"),
        ("- Shout if the lease hasn't come back by the end of the week", "seems to need a clock"),
        ("- Niemals Werbung melden", "may not be English"),
        ("- Call Mum on 3 March", "nothing is scheduled for “on 3 March”. Use /remind"),
        ("- On 3 March call Mum", "nothing is scheduled"),
        ("- Send the report on Friday", "nothing is scheduled"),
        ("- from:bank subject:card lost -from:shop", 'from:bank subject:"card lost" -from:shop'),
        ("- Watch the shop\n- watch the shop", "repeats line 1"),
        ("Watch my mail. Also, every Friday at 4pm give me a summary.", "a line of its own"),
        ("- Watch the shop\n- from:bank subject:", "so it does nothing"),
        ("- [task] subject:", "has no value"),
        ("## Never\n- from:shop", "alerts you, although"),
        ("- Watch the shop\n## Quiet hours 22:00-07:00\n- From 23:00 to 06:00", "An earlier line"),
        ("- from:boss if it sounds serious", "a model has to judge"),
        ("- Watch the shop\n```\n- Watch the bank", "never closes"),
        ("- Watch the shop\n<!-- old\n- Watch the bank", "never closes"),
        ("- Watch the shop\n\nQuiet hours: 10 to 7", "am or pm"),
        ("- Watch the shop\n## Notes\n- Every day at 8 send me the news", "not a task"),
    ],
)
def test_warnings(text, warning):
    found = read(text)
    assert len(found.tasks) == 1
    assert [each for each in found.warnings if warning in each]


@pytest.mark.parametrize(
    "line",
    [
        "anything about my flights",
        "Tell me if Monday's meeting moves",
        "Tell me when Zoë Müller sends the weekly report",
        "Flight delays",
        "Remind me 15 minutes before each meeting",
        "Every morning at 8 brief me on my calendar for the next 3 days",
    ],
)
def test_what_is_understood_gets_no_warning(line):
    assert read(f"- {line}").warnings == ()


@pytest.mark.parametrize(
    ("text", "unread"),
    [
        ("- Every day except Christmas at 8 brief me", "except Christmas"),
        ("- Every day until 3 March at 8 brief me", "until 3 March"),
        ("- Every day at 8 brief me until Friday", "until Friday"),
        ("- Every day brief me at 8 on the news", "at 8"),
        ("- Every day at 8 brief me. Skip Sundays.", "Skip Sundays"),
        ("## Every day except Sunday\n- Send me the news", "except Sunday"),
        ("## Weekdays except Friday\n- Send me the news", "except Friday"),
    ],
)
def test_a_time_that_is_partly_understood_is_not_scheduled(text, unread):
    (warning,) = read(text).warnings
    assert f"“{unread}” was not understood" in warning
    assert meaning(only_task(text)) == ("watch", None)


@pytest.mark.parametrize(
    ("name", "hours"),
    [
        ("checklist with conduct mixed in", "23:00-08:00"),
        ("japanese", "23:00-07:00"),
        ("chinese steps", "23:00-07:00"),
        ("prose", "22:00-08:00"),
        ("yaml", "22:00-06:00"),
        ("bold labels and day headings", "22:00-07:00"),
        ("tables", "None"),
    ],
)
def test_quiet_hours(name, hours):
    assert str(read(FILES[name][0]).quiet_hours) == hours


def test_guidance_keeps_the_label_that_gives_it_meaning():
    assert read(FILES["lead-ins"][0]).guidance == ("Never: wake me for newsletters",)


def test_very_deep_nesting():
    assert read("".join(f"{'  ' * depth}- Watch a shop\n" for depth in range(1200))).tasks


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "### Daily rounds\nSpread these out:\n- Mail: anything new? (look every 4 hours)\n"
            "- Diary: what is on tomorrow? (look each morning)",
            [("watch", "every 4 hours"), ("scheduled", "every day at 08:00")],
        ),
        ("## Daily chores\n- Look for unpaid bills", [("scheduled", "every day at 09:00")]),
        ("## Daily\n- Tell me if the bank writes", [("watch", "every day at 09:00")]),
        ("## 毎週の整理 (nightlyの後)\n- メモを整理", [("scheduled", "every Monday at 09:00")]),
        ("- from: kim@bank.example, *@bank.example", [("rule", None)]),
        ("- Remind me an hour before each meeting", [("lead", None)]),
        ("- Tell me about upcoming meetings 2 hours before", [("lead", None)]),
        ("- Remind me 15 minutes before each meeting", [("events", None)]),
        (
            "- If I don't hear from Kim by noon, tell me",
            [("expectation", "Mon 7 Dec 2026 12:00 CET")],
        ),
    ],
)
def test_kinds_and_schedules(text, wanted):
    zone = ZoneInfo("Europe/Berlin")
    found = parse(text, datetime(2026, 12, 7, 9, tzinfo=UTC), zone)
    assert [(t.kind, t.schedule and t.schedule.describe(zone)) for t in found.tasks] == wanted
    assert found.warnings == ()
