from datetime import UTC, date, datetime, timedelta
from itertools import islice

import pytest
import recurring_ical_events

from bot.sources.kinds.accounts import graph_events
from bot.sources.kinds.accounts.events import read_event
from bot.sources.readers.base import Origin
from tests.accounts.fake_microsoft import FakeMicrosoft
from tests.accounts.support import BERLIN, THURSDAY, google_only, microsoft_only

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)


async def test_the_backlog_is_silent_and_later_changes_are_news(ada, provider):
    for number in range(5):
        provider.put(provider.event(f"old{number}", THURSDAY + number * DAY))
    await ada.sign_in()
    provider.put(provider.event("lunch", THURSDAY))
    provider.put(provider.event("old1", THURSDAY + WEEK))
    provider.delete("old2")

    lunch, moved, cancelled = await ada.poll()

    assert "lunch" in lunch and "Thu 2026-12-10 15:00 Europe/Berlin" in lunch
    assert "2026-12-17" in moved and "cancelled" in cancelled
    assert {one.title for one in await ada.events()} == {"old0", "old1", "old3", "old4", "lunch"}
    assert "uid-lunch" in await ada.memory()
    assert await ada.poll() == []


async def test_an_invitation_keeps_its_people_its_place_and_her_answer(ada, provider):
    provider.put(provider.invitation("review", THURSDAY, "accepted"))
    provider.put(provider.event("focus", THURSDAY + DAY))
    await ada.sign_in()
    review, focus = await ada.events()
    assert (review.answer, review.location, review.busy) == ("accepted", "Room 4", True)
    assert (focus.answer, focus.ends_at) == ("", THURSDAY + DAY + timedelta(hours=1))
    [item] = [item for item in await ada.items() if item.title == "review"]
    assert "grace@example.com" in item.author and len(item.recipients) == 2

    provider.put(provider.invitation("review", THURSDAY, "declined"))
    assert await ada.poll() == []
    assert [event.answer for event in await ada.events("review")] == ["declined"]


async def test_an_invitation_that_goes_was_declined_on_outlook_and_cancelled_on_google(
    ada, provider
):
    provider.put(provider.invitation("review", THURSDAY, "accepted"))
    await ada.sign_in()
    provider.delete("review")
    assert len(await ada.poll()) == (provider.kind == "google")
    assert await ada.events() == []


async def test_a_whole_day_stays_that_day_and_may_be_free(ada, provider):
    def midnight(day):
        return {"dateTime": f"{day}T00:00:00.0000000", "timeZone": "UTC"}

    fields = {"start": {"date": "2026-12-10"}, "end": {"date": "2026-12-11"}}
    fields |= {"transparency": "transparent"}
    if provider.kind == "microsoft":
        fields = {"start": midnight("2026-12-10"), "end": midnight("2026-12-11"), "showAs": "free"}
        fields |= {"isAllDay": True, "originalStartTimeZone": "Pacific Standard Time"}
    provider.put(provider.event("leave", THURSDAY) | fields)
    await ada.sign_in()
    [leave] = await ada.events()
    assert (leave.all_day, leave.busy, leave.starts_at.date()) == (True, False, date(2026, 12, 10))


async def test_a_series_is_one_item_with_all_its_exceptions(ada, provider, clock):
    provider.put_weekly("standup", THURSDAY)
    provider.move_occurrence("standup", THURSDAY + WEEK, THURSDAY + WEEK + DAY)
    await ada.sign_in()

    provider.cancel_occurrence("standup", THURSDAY + 2 * WEEK)
    [news] = await ada.poll()
    assert "Cancelled on: Thu 2026-12-24" in news and "Moved" not in news
    days = [event.starts_at.day for event in await ada.events()]
    assert days[:3] == [10, 18, 31]

    provider.put_weekly("standup", THURSDAY, title="Weekly")
    assert len(await ada.poll()) == len(await ada.items()) == 1

    clock.advance(days=100)
    assert await ada.poll() == []
    assert {event.starts_at.astimezone(BERLIN).hour for event in await ada.events()} == {15}
    assert {event.starts_at.hour for event in await ada.events()} == {13, 14}

    provider.delete("standup")
    [news] = await ada.poll()
    assert "cancelled" in news


async def test_an_expired_sync_token_costs_nothing_and_invents_nothing(ada, provider):
    for name in ("stays", "goes", "moves"):
        provider.put(provider.event(name, THURSDAY))
    provider.put_weekly("standup", THURSDAY)
    provider.cancel_occurrence("standup", THURSDAY + WEEK)
    await ada.sign_in()
    del provider.events["main"]["goes"]
    provider.put(provider.event("moves", THURSDAY + DAY))
    provider.put(provider.event("comes", THURSDAY + 2 * DAY))
    provider.expire_sync_tokens()

    news = await ada.poll()

    assert len(news) == 3 and sum("cancelled" in one for one in news) == 1
    assert {event.title for event in await ada.events()} == {"stays", "moves", "comes", "standup"}
    assert await ada.poll() == [] and await ada.problem() is None


async def test_only_her_own_calendars_are_read_and_a_move_is_no_cancellation(ada, provider):
    ids = {}
    for name, whose in (("family", "own"), ("grace", "colleague's"), ("feasts", "holidays")):
        ids[name] = provider.add_calendar(name, whose)
        provider.put(provider.event(name, THURSDAY), ids[name])
    provider.put(provider.event("dinner", THURSDAY + DAY))
    await ada.sign_in()

    provider.delete("dinner")
    provider.put(provider.event("dinner", THURSDAY + DAY), ids["family"])
    assert await ada.poll() == []
    assert [event.title for event in await ada.events()] == ["family", "dinner"]

    del provider.calendars[ids["family"]]
    await ada.poll()
    assert await ada.events() == []


async def test_two_events_under_one_uid_are_both_kept(ada, provider):
    provider.put(provider.event("class", THURSDAY))
    provider.put(provider.event("class", THURSDAY + DAY, id="copy"))
    await ada.sign_in()
    assert len(await ada.events()) == 2
    provider.delete("copy")
    await ada.poll()
    assert [event.starts_at for event in await ada.events()] == [THURSDAY]


async def test_an_event_that_becomes_unreadable_is_reported_and_not_cancelled(ada, provider):
    provider.put(provider.event("odd", THURSDAY))
    await ada.sign_in()
    provider.put(provider.event("odd", THURSDAY, end={"dateTime": "soon"}))
    provider.put(provider.event("fine", THURSDAY + DAY))
    assert len(await ada.poll()) == 1
    assert [event.title for event in await ada.events()] == ["odd", "fine"]
    [message] = await ada.chat()
    assert "event “odd”" in message


async def test_an_account_whose_events_are_all_refused_fails_until_one_is_read(ada, provider):
    provider.put(provider.event("odd", THURSDAY, end={"dateTime": "soon"}))
    await ada.sign_in()
    for _ in range(2):
        await ada.poll()
        assert "Calendar: None of its entries can be read" in await ada.problem()
    provider.put(provider.event("fine", THURSDAY + DAY))
    assert len(await ada.poll()) == 1 and await ada.problem() is None


@pytest.mark.parametrize("wait", ["3600", "Mon, 07 Dec 2026 10:00:00 GMT"])
async def test_retry_after_is_obeyed(ada, provider, clock, wait):
    await ada.sign_in()
    provider.put(provider.event("first", THURSDAY))
    provider.scripted = [(429, {}, {"retry-after": "0"}), (503, {}, {"retry-after": "0"})]
    assert len(await ada.poll()) == 1

    provider.put(provider.event("second", THURSDAY + DAY))
    provider.scripted = [(429, {}, {"retry-after": wait})]
    await ada.poll()
    provider.requests.clear()
    clock.advance(minutes=59)
    assert await ada.poll() == provider.requests == []
    assert "fewer requests" in await ada.problem()
    clock.advance(minutes=2)
    assert len(await ada.poll()) == 1


@google_only
async def test_where_she_works_is_no_event(ada, provider):
    provider.put(provider.event("Home", THURSDAY, eventType="workingLocation"))
    await ada.sign_in()
    assert await ada.items() == []


@microsoft_only
async def test_the_window_rolls_without_news_or_cancellations(ada, provider, clock):
    provider.put(provider.event("past", THURSDAY - 90 * DAY))
    provider.put(provider.event("far", THURSDAY + 420 * DAY))
    provider.put_weekly("far series", THURSDAY + 60 * WEEK)
    provider.put(provider.event("postponed", THURSDAY + 50 * DAY))
    await ada.sign_in()
    assert set(await ada.memory()) == {"uid-past", "uid-postponed"}

    provider.put(provider.event("postponed", THURSDAY + 900 * DAY))
    [news] = await ada.poll()
    assert "2029" in news and "cancelled" not in news

    clock.advance(days=31)
    provider.put(provider.event("new", THURSDAY + 40 * DAY))
    [news] = await ada.poll()
    assert news.startswith("new") and len(await ada.memory()) == 5
    assert await ada.events("past") and await ada.events("postponed")


@microsoft_only
async def test_a_delta_that_loops_is_started_afresh(ada, provider):
    await ada.sign_in()
    provider.delta_loops = True
    provider.put(provider.event("lunch", THURSDAY))
    assert len(await ada.poll()) == 1


@microsoft_only
async def test_links_are_followed_only_on_the_configured_origin(ada, provider):
    provider.link_origin = "https://graph.microsoft.com"  # As behind a proxy.
    await ada.sign_in()
    provider.put(provider.event("lunch", THURSDAY))
    assert len(await ada.poll()) == 1

    async with FakeMicrosoft() as other:
        provider.link_origin = other.url
        await ada.poll()
        await ada.poll()
    assert other.requests == [] and "another server" in await ada.problem()


@microsoft_only
async def test_a_series_in_an_unknown_zone_is_reported_and_not_guessed(ada, provider):
    custom = {"originalStartTimeZone": "tzone://Microsoft/Custom"}
    provider.put_series("series", THURSDAY, {"type": "daily"}, **custom)
    provider.put(provider.event("once", THURSDAY, **custom))
    await ada.sign_in()
    assert [(event.title, event.starts_at) for event in await ada.events()] == [("once", THURSDAY)]
    assert "time zone" in (await ada.chat())[0]


WORKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday"]


@pytest.mark.parametrize(
    ("pattern", "extent", "days"),
    [
        ({"type": "daily", "interval": 2}, {"type": "endDate", "endDate": "2027-01-04"}, "1-2 1-4"),
        ({"type": "daily"}, {"type": "numbered", "numberOfOccurrences": 2}, "1-1"),
        ({"type": "absoluteMonthly", "dayOfMonth": 31}, {}, "1-31 2-28 3-31"),
        ({"type": "absoluteYearly", "dayOfMonth": 31, "month": 12}, {}, "12-31 12-31 12-31"),
        (
            {"type": "relativeMonthly", "daysOfWeek": WORKDAYS, "index": "last"},
            {},
            "1-29 2-26 3-31",
        ),
        (
            {"type": "relativeYearly", "daysOfWeek": ["thursday"], "index": "last", "month": 12},
            {},
            "12-30 12-28 12-27",
        ),
        (
            {"type": "weekly", "interval": 2, "daysOfWeek": ["sunday", "thursday"]},
            {},
            "1-10 1-14 1-24",
        ),
    ],
)
def test_graphs_patterns_repeat_as_in_outlook(pattern, extent, days):
    graph, start = FakeMicrosoft(), datetime(2026, 12, 31, 0, 30, tzinfo=BERLIN)
    graph.put_series("series", start, pattern, extent)
    parts = [{name: it for name, it in graph.events["main"]["series"].items() if it}]

    [item] = read_event(graph_events.convert, "uid", parts, Origin("test", "test"))

    later = recurring_ical_events.of(item.rules.encode()).after(start.astimezone(UTC) + DAY / 2)
    starts = [event["DTSTART"].dt.astimezone(BERLIN) for event in islice(later, 3)]
    assert " ".join(f"{one.month}-{one.day}" for one in starts) == days
