"""When an alert goes out, and in what company: pauses, the daily cap, floods and digests."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.actions import kinds
from bot.delivery.audience import speaking_to
from bot.delivery.open_alerts import DONE, NOT_USEFUL, command, learn_from, take_back
from bot.delivery.post import post
from bot.heartbeat import quoting, repeats
from bot.heartbeat.alert_messages import MOST_AT_ONCE, announcement
from bot.heartbeat.finding import Finding
from bot.heartbeat.holds import Holds
from bot.heartbeat.news_items import NewsItem
from bot.schedule.schedule import Cron, describe_moment
from bot.text.i18n import _
from bot.text.markdown import escape
from channels.messages import Button
from storage.database import Database
from storage.stores import alerts, deadlines, evidence, heartbeats, history, users
from storage.stores.alerts import Alert, Citation, Hold
from storage.stores.users import User
from storage.transaction import Transaction

DAILY_CAP = 10
DIGEST_TIMES = Cron("0 8,18 * * *")
FLOOD_GAP = timedelta(minutes=1)
"""The time between the digests of a flood that goes on."""

RULES_PATIENCE = timedelta(seconds=10)
"""How long more than a few alerts wait for the rules to read the rest of the news."""

A_FEW = 3
GATHERED = (Hold.QUIET, Hold.DIGEST, Hold.FLOOD)


def raise_alert(tx: Transaction, user: User, finding: Finding, tick_at: datetime) -> None:
    """Store the alert with the time that it may go, unless it is old news. `release` sends it."""
    if _came_by_other_route(tx, user, finding):
        return
    alert = _alert(tx, user, finding)
    alert.hold, alert.release_at = _hold(tx, user, finding, tick_at)
    if (held := Holds(tx, user).on(alert, tx.now)) and held[0] == Hold.PAUSE:
        alert.hold, alert.release_at = held
    _damp(tx, user, finding, alert)
    alert.counted = alert.hold == Hold.NONE and not (finding.by_rule or finding.timely)
    _store(tx, alert, finding)


def show(tx: Transaction, user: User, finding: Finding) -> None:
    """What the user has asked to see goes at once, with the buttons of an alert."""
    _send(tx, user, [record_unsent(tx, user, finding)])


def record_unsent(tx: Transaction, user: User, finding: Finding) -> Alert:
    """An alert for what the user is looking at, so that commands can name it."""
    alert = _alert(tx, user, finding)
    _store(tx, alert, finding)
    return alert


def _alert(tx: Transaction, user: User, finding: Finding) -> Alert:
    origins = dict.fromkeys(news_item.origin for news_item in finding.news_items)
    return Alert(
        user_id=user.id,
        text=finding.worked_out or escape(finding.description),
        origin="; ".join(list(origins)[:3]) or finding.origin,
        task=finding.task,
        evidence="\n".join(_quoted(one, finding) for one in finding.news_items[:5]),
        priority=finding.priority,
        timely=finding.timely,
        counted=False,
        condition=finding.condition,
        created_at=tx.now,
        task_id=finding.task_id,
        stale_at=finding.stale_at,
        buttons=[[button.label, button.command] for button in finding.buttons],
    )


def _quoted(news_item: NewsItem, finding: Finding) -> str:
    passage = finding.passage or quoting.passage_like(news_item.text, finding.description)
    return f"{news_item.origin}: {passage}"


def _store(tx: Transaction, alert: Alert, finding: Finding) -> None:
    tx.insert(alert)
    cited = {news_item.item_id: news_item for news_item in finding.news_items}
    for item_id, seen in cited.items():
        digest = repeats.digest(seen) if seen.is_news else None
        tx.add(Citation(alert_id=alert.id, item_id=item_id, thread=seen.thread, digest=digest))
    for item_id in set(finding.quoted) - cited.keys():
        tx.add(Citation(alert_id=alert.id, item_id=item_id, thread="", is_quote=True))


def release(tx: Transaction, user: User) -> None:
    """Send the alerts that are due, unless a pause, quiet hours or a flood hold them again."""
    due = alerts.due(tx, user.id)
    holds = Holds(tx, user) if due else None
    after_pause: list[Alert] = []
    lanes: defaultdict[str, list[Alert]] = defaultdict(list)
    for alert in due:
        if alert.hold != Hold.NONE and alert.stale_at and alert.stale_at <= tx.now:
            alert.release_at, alert.feedback = None, DONE
        elif held := holds and holds.on(alert, tx.now):
            alert.hold, alert.release_at = held
            alert.counted = False  # The night's one digest must not use up the day's cap.
        elif alert.hold == Hold.PAUSE:
            after_pause.append(alert)
        elif alert.timely:
            _send(tx, user, [alert])
        else:
            lanes[_lane(alert.priority, alert.task)].append(alert)
    if after_pause:
        after_pause += lanes.pop("", [])
        _send(tx, user, sorted(after_pause, key=lambda alert: alert.priority != "high"))
    if lanes:
        lately = alerts.sent_since(tx, user.id, tx.now - 2 * FLOOD_GAP)
        sent = Counter(_lane(priority, task) for priority, task in lately)
        for lane in sorted(lanes, key=lambda lane: not lane):  # High priority first.
            for group in _messages(tx, lanes[lane], sent[lane]):
                _send(tx, user, group)


async def release_due(db: Database) -> None:
    for user_id in await db.read(alerts.users_with_due):
        await db.write(user_id, _release_for, user_id)


def _release_for(tx: Transaction, user_id: int) -> None:
    with speaking_to(tx, user_id):
        release(tx, users.get(tx, user_id))


def snooze(tx: Transaction, user: User, group: Sequence[Alert], until: datetime | None) -> datetime:
    """Gives when they will come, which quiet hours or a pause may make later."""
    # An hour later, the event that was coming up would be over.
    until = until or tx.now + timedelta(minutes=10 if group[0].timely else 60)
    take_back(tx, group)
    for alert in group:
        alert.hold, alert.release_at = Hold.DIGEST if len(group) > 1 else Hold.SNOOZE, until
        alert.stale_at = alert.feedback = None
    held = Holds(tx, user).on(group[0], until)
    return held[1] if held else until


def acknowledge(tx: Transaction, group: Sequence[Alert], feedback: str) -> None:
    take_back(tx, group)
    for alert in group:
        alert.feedback = feedback
        settled = [item.id for item in alerts.items_of(tx, alert.user_id, alert.id)]
        if len(group) == 1:  # One tap on a digest says little about each thing in it.
            learn_from(tx, alert, feedback)
        deadlines.drop_about(tx, alert.user_id, settled)
        for item_id in settled:
            alerts.settle(tx, alert.user_id, item_id)
        condition = alert.condition and alerts.condition(tx, alert.user_id, alert.condition)
        if condition and condition.problem:
            condition.acknowledged = True
        if alert.damps_until:
            for latest in alerts.damped_by(tx, alert):
                latest.feedback, latest.release_at = feedback, None


def _came_by_other_route(tx: Transaction, user: User, finding: Finding) -> bool:
    def is_told(twin: Alert | None) -> bool:
        # A copy that waits for the digest must not hold back one that is urgent.
        return twin is not None and not (finding.priority == "high" and twin.hold == Hold.DIGEST)

    twins = (repeats.alert_by_other_route(tx, user.id, seen) for seen in finding.news_items)
    return any(seen.is_news for seen in finding.news_items) and all(map(is_told, twins))


def _hold(
    tx: Transaction, user: User, finding: Finding, tick_at: datetime
) -> tuple[Hold, datetime | None]:
    if finding.timely or finding.priority == "high":
        return Hold.NONE, tx.now
    midnight = tx.now.astimezone(user.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    over_cap = not finding.by_rule and alerts.counted_on(tx, user.id, midnight) >= DAILY_CAP
    if finding.priority == "low" or over_cap:
        return Hold.DIGEST, DIGEST_TIMES.next_after(tx.now, user.zone)
    if finding.gathers:
        return Hold.DIGEST, tx.now
    catching_up_until = heartbeats.of_user(tx, user.id).catching_up_until
    if catching_up_until and catching_up_until > tick_at:  # However slow the model was.
        return Hold.DIGEST, catching_up_until
    return Hold.NONE, tx.now


def _damp(tx: Transaction, user: User, finding: Finding, alert: Alert) -> None:
    """Of an item that flips to and fro, keep only the latest flip, for when the damping ends."""
    changes = [repeats.Changes.of(tx, user.id, seen) for seen in finding.news_items if seen.changed]
    for earlier_flip in {one.id: one for change in changes for one in change.earlier}.values():
        if earlier_flip.hold == Hold.DAMPED and not earlier_flip.message:
            tx.delete(earlier_flip)
    if changes and len(changes) == len(finding.news_items) and all(c.are_damped for c in changes):
        earlier = changes[0].earlier
        when = escape(describe_moment(tx.now, user.zone))
        alert.text += "\n" + _(
            "It went back and forth while I kept quiet. This was {when}.", when=when
        )
        alert.hold, alert.release_at = Hold.DAMPED, changes[0].damped_until
        if any(one.damps_until and one.feedback for one in earlier):
            alert.feedback, alert.release_at = DONE, None
    elif any(change.start_damping for change in changes):
        alert.damps_until = tx.now + repeats.DAMPING
        until = escape(describe_moment(alert.damps_until, user.zone))
        alert.text += "\n" + _(
            "This keeps changing, so until {when} I will tell you only what is new.", when=until
        )


def _lane(priority: str, task: str) -> str:
    """A flood holds up only its own lane. High alerts have one for each task."""
    return task if priority == "high" else ""


def _messages(tx: Transaction, due: Sequence[Alert], sent_lately: int) -> list[Sequence[Alert]]:
    """How a lane's due alerts are grouped into messages. Those that are left out stay waiting."""
    first = due[0]
    may_wait = len(due) > A_FEW and tx.now - first.created_at < RULES_PATIENCE
    if may_wait and not all(backlog.ruled for backlog in evidence.backlogs(tx, first.user_id)):
        return []
    is_flood = len(due) + sent_lately > MOST_AT_ONCE
    if is_flood and sent_lately and all(alert.hold == Hold.NONE for alert in due):
        until = alerts.next_release(tx, first.user_id, Hold.FLOOD) or tx.now + FLOOD_GAP
        for alert in due:
            alert.hold, alert.release_at = Hold.FLOOD, until
        return []
    if is_flood:
        return [due]
    gathered = [alert for alert in due if alert.hold in GATHERED and alert.priority != "high"]
    alone = ([alert] for alert in due if alert.hold not in GATHERED or alert.priority == "high")
    return [group for group in (gathered, *alone) if group]


def _send(tx: Transaction, user: User, group: Sequence[Alert]) -> None:
    number = group[0].id
    if group[0].message == number:  # The rest of a digest that it once opened must not come along.
        for other in alerts.in_message(tx, user.id, number):
            other.message = other.id
    for alert in group:
        alert.message, alert.release_at = number, None
    offered = {alert.id: kinds.for_alert(tx, user.id, alert.id) for alert in group[:MOST_AT_ONCE]}
    numbered = {alert_id for alert_id, buttons in offered.items() if buttons is not None}
    text, more = announcement(group, number, numbered)
    actions = offered[number] or [] if len(group) == 1 else []
    verbs = {_("Done"): DONE, _("Snooze"): "snooze", _("Not useful"): NOT_USEFUL, _("Why"): "why"}
    buttons = [Button(label, command(verb, number)) for label, verb in verbs.items()]
    own = [Button(*button) for button in group[0].buttons] if len(group) == 1 else []
    post(tx, user.id, text, buttons=own or [*actions, *buttons, *more])
    history.append(tx, user.id, history.Kind.ALERT, text)
