"""The day's brief and the list of open loops: short, numbered, and made without a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.heartbeat.checks import clashes, expectations, open_loops
from bot.heartbeat.checks.open_loops import Loop
from bot.heartbeat.checks.result import Check, Result
from bot.heartbeat.holds import Holds
from bot.heartbeat.task_list import Tasks
from bot.schedule.schedule import Once, describe_day, describe_moment, load
from bot.text import dates
from bot.text.addresses import name_of
from bot.text.i18n import _, all_of, ngettext, spelt
from bot.text.markdown import escape, excerpt, shorten, unescape
from channels.messages import Button
from storage.stores import alerts, events, reminders, sources, task_states
from storage.stores import deadlines as stored_deadlines
from storage.stores.events import DECLINED, Event
from storage.stores.users import User
from storage.transaction import Transaction

DAY = timedelta(days=1)
DUE_WITHIN = timedelta(days=3)
LINE_CHARACTERS = 60
LOOPS_LISTED = 9


@dataclass(frozen=True)
class Line:
    text: str
    command: str
    item_id: int | None = None

    @classmethod
    def to_item(cls, text: str, item_id: int) -> "Line":
        return cls(text, f"/show {item_id}", item_id)


@dataclass
class Page:
    """Each line has a number, and a button with that number which leads to its item."""

    parts: list[str] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)
    item_ids: list[int] = field(default_factory=list)

    def add(self, title: str, lines: Sequence[Line], most: int, command: str = "") -> None:
        """`command` shows those that are left out."""
        if not lines:
            return
        more = ""
        if (left := len(lines) - most) > 0:
            count = ngettext("{count} more", "{count} more", left)
            more = f" ({count}: {spelt(command)})" if command else f" ({count})"
        self.parts.append(f"**{title}**{more}")
        for line in lines[:most]:
            number = str(len(self.buttons) + 1)
            self.parts.append(f"{number}\\) {escape(line.text)}")
            self.buttons.append(Button(number, line.command))
            self.item_ids += [line.item_id] if line.item_id else []

    @property
    def text(self) -> str:
        return "\n".join(self.parts)


def next_midnight(now: datetime, zone: ZoneInfo) -> datetime:
    return datetime.combine(now.astimezone(zone).date() + DAY, time(), zone)


def today(tx: Transaction, user: User) -> Page:
    zone = user.zone
    midnight = next_midnight(tx.now, zone)
    on = [one for one in events.between(tx, user.id, tx.now, midnight) if one.answer != DECLINED]
    loops, page = open_loops.find(tx, user.id), Page([f"**{describe_day(tx.now, zone)}**"])
    page.add(_("Events"), [_event(event, tx.now, zone) for event in on], 6)
    page.add(_("Clashes"), [_clash(*pair, zone) for pair in clashes.among(on)], 2)
    page.add(_("Due"), list(due(tx, user, midnight)), 4)
    page.add(_("You owe a reply"), _loops(loops.owed, tx.now), 2, "/waiting")
    page.add(_("Waiting for a reply"), _loops(loops.awaited, tx.now), 2, "/waiting")
    held = sorted(alerts.held(tx, user.id), key=lambda alert: alert.priority != "high")
    lines = [
        Line(shorten(unescape(one.text), LINE_CHARACTERS), f"/alert more {one.id}") for one in held
    ]
    page.add(_("Held alerts"), lines, 2)
    page.item_ids += [item.id for one in held[:2] for item in alerts.items_of(tx, user.id, one.id)]
    if not page.buttons:
        page.parts.append(_("Nothing is on, due or waiting."))
    if until := Holds(tx, user).paused_until(tx.now):
        page.parts.append(
            escape(_("Alerts are paused until {when}.", when=describe_moment(until, zone)))
        )
    page.parts += doubts(tx, user)
    return page


def waiting(tx: Transaction, user: User, tasks: Tasks, start: int = 0) -> Page:
    loops, page, expected = (
        open_loops.find(tx, user.id),
        Page(),
        list(expected_items(tx, user, tasks)),
    )
    listed = {line.item_id for line in expected}
    awaited = [one for one in loops.awaited if one.message.id not in listed]
    page.add(_("You owe a reply"), _loops(loops.owed, tx.now)[start:], LOOPS_LISTED)
    page.add(_("They owe you a reply"), _loops(awaited, tx.now)[start:], LOOPS_LISTED)
    page.add(_("You expect"), expected[start:], LOOPS_LISTED, "/tasks")
    if not page.buttons:
        page.parts.append(
            _(
                "No reply is owed either way, in mail of the last {days} days.",
                days=open_loops.OPEN_FOR.days,
            )
        )
    if max(len(loops.owed), len(loops.awaited)) > start + LOOPS_LISTED:
        page.buttons.append(Button(_("More"), f"/waiting {start + LOOPS_LISTED}"))
    if not loops.is_whole:
        page.parts.append(
            _("I looked only at the latest {most:,} threads.", most=open_loops.MOST_THREADS)
        )
    page.parts += doubts(tx, user)
    return page


def check(tx: Transaction, check: Check) -> Result:
    assert check.state.schedule and check.state.due_at
    schedule, page = load(check.state.schedule), today(tx, check.user)
    matter = check.matter(
        tx,
        check.state.due_at.isoformat(),
        _("Your day's brief."),
        worked_out=page.text,
        origin=_("your day"),
        quoted=page.item_ids,
        buttons=page.buttons,
        timely=True,
        stale_at=tx.now + timedelta(hours=1),
    )
    next_at = schedule.next_after(tx.now, check.user.zone)
    return Result(next_at, [matter], finished=isinstance(schedule, Once))


def _event(event: Event, now: datetime, zone: ZoneInfo) -> Line:
    start, end = event.starts_at.astimezone(zone), event.ends_at.astimezone(zone)
    when = _("All day") if event.all_day else f"{start:%H:%M}–{end:%H:%M}"
    if not event.all_day and start.date() < now.astimezone(zone).date():
        when = _("Until {weekday} {time}", weekday=dates.short_weekday(end), time=f"{end:%H:%M}")
    text = f"{when} {shorten(event.title, 45)}"
    if event.answer == "needs-action":
        text = _("{event} (not answered)", event=text)
    return Line.to_item(text, event.item_id)


def _clash(first: Event, second: Event, zone: ZoneInfo) -> Line:
    titles = all_of([shorten(first.title, 25), shorten(second.title, 25)])
    return Line.to_item(f"{second.starts_at.astimezone(zone):%H:%M} {titles}", second.item_id)


def due(tx: Transaction, user: User, midnight: datetime) -> Iterator[Line]:
    for deadline in stored_deadlines.of_user(tx, user.id):
        if deadline.ends_at < midnight + DUE_WITHIN:
            when = (
                _("Overdue")
                if deadline.ends_at <= tx.now
                else dates.short_weekday(deadline.ends_at.astimezone(user.zone))
            )
            yield Line.to_item(
                f"{when}: {shorten(deadline.text, LINE_CHARACTERS)}", deadline.item_id
            )
    for reminder in reminders.coming(tx, user.id):
        if reminder.due_at and reminder.due_at < midnight and not reminder.paused:
            at = reminder.due_at.astimezone(user.zone)
            yield Line(f"{at:%H:%M} {shorten(reminder.text, LINE_CHARACTERS)}", "/reminders")
    for state in task_states.of_user(tx, user.id).values():
        if (
            state.kind == "expectation"
            and state.due_at
            and state.due_at < midnight
            and not state.outcome
        ):
            at = state.due_at.astimezone(user.zone)
            yield Line(f"{at:%H:%M} {shorten(state.text, LINE_CHARACTERS)}", "/waiting")


def expected_items(tx: Transaction, user: User, tasks: Tasks) -> Iterator[Line]:
    for task in tasks.active("expectation"):
        state = tasks.states[task.key]
        if task.rule and state.due_at and not state.outcome:
            deadline = describe_moment(state.due_at, user.zone)

            asked = expectations.asked_mail(tx, user.id, task.rule)
            sent = asked.last_sent if asked and asked.awaited else None
            if asked and sent:
                names = shorten(", ".join(map(name_of, asked.awaited)), 30)
                mail = f"{names}: {shorten(sent.item.title, 40)}"
                yield Line.to_item(_("{item}, by {when}", item=mail, when=deadline), sent.id)
            else:
                wanted = shorten(task.rule.describe(), 80)
                yield Line(_("{item}, by {when}", item=wanted, when=deadline), "/tasks")


def _loops(loops: Sequence[Loop], now: datetime) -> list[Line]:
    def line(loop: Loop) -> Line:
        days = (now - loop.message.mail.dated).days
        age = ngettext("{count} day", "{count} days", days) if days else _("new")
        subject = shorten(loop.message.item.title, 40) or _("(no subject)")
        return Line.to_item(f"{shorten(loop.names, 30)}: {subject} ({age})", loop.message.id)

    return [line(loop) for loop in loops]


def doubts(tx: Transaction, user: User) -> list[str]:
    failing = [source.name for source in sources.of_user(tx, user.id) if source.problem]
    return [
        _("I cannot read “{name}”, so this may be out of date.", name=excerpt(name, 40))
        for name in failing[:3]
    ]
