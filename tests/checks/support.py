from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tests.sources.samples import calendar, event

BERLIN = ZoneInfo("Europe/Berlin")


async def until(rig, when):
    """Gives what comes by a time such as "12-10 17:00", with the catch-up after the leap."""
    goal = datetime.strptime(f"2026-{when}", "%Y-%m-%d %H:%M").replace(tzinfo=BERLIN)
    got = await rig.wait(seconds=(goal - rig.clock.now).total_seconds())
    return got + await rig.wait(seconds=31)


def texts(messages):
    return "\n".join(message.text for message in messages)


def book(diary, title, when, *more, guest=None, where="work", uid=None, hours=1):
    start = datetime.strptime(f"2026-{when}" if len(when) < 12 else when, "%Y-%m-%d %H:%M").replace(
        tzinfo=BERLIN
    )
    times = [
        f"DT{name};TZID=Europe/Berlin:{at:%Y%m%dT%H%M00}"
        for name, at in (("START", start), ("END", start + timedelta(hours=hours)))
    ]
    people = ["ORGANIZER:mailto:ada@example.org", f"ATTENDEE:mailto:{guest}"] if guest else []
    uid = uid or title.replace(" ", "-")
    diary.put(where, uid, calendar(event(uid, title, *times, *people, *more)))


def form(kind, when="", sender="", topic="", english="", line=1):
    return {
        "line": line,
        "english": english,
        "kind": kind,
        "when": when,
        "sender": sender,
        "topic": topic,
    }
