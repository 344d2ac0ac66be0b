"""The times at which a user's alerts wait: quiet hours and pauses."""

from datetime import datetime

from bot.schedule import pause
from bot.schedule.quiet import QuietHours
from storage.stores import alerts, heartbeats, task_states
from storage.stores.alerts import Alert, Hold
from storage.stores.heartbeats import Heartbeat
from storage.stores.users import User
from storage.transaction import Transaction

DEFAULT_QUIET = "22:00-08:00"


def quiet_hours(user: User, heartbeat: Heartbeat) -> QuietHours | None:
    chosen = heartbeat.quiet or heartbeat.file_quiet or (DEFAULT_QUIET if user.timezone else "off")
    return None if chosen == "off" else QuietHours.parse(chosen)


class Holds:
    def __init__(self, tx: Transaction, user: User) -> None:
        heartbeat = heartbeats.of_user(tx, user.id)
        self._zone, self._wake_for_high = user.zone, heartbeat.wake_for_high
        self._quiet = quiet_hours(user, heartbeat)
        self._pauses = [pause.load(stored) for stored in task_states.pauses(tx, user.id)]

    def paused_until(self, moment: datetime) -> datetime | None:
        return pause.quiet_until(self._pauses, moment, self._zone)

    def on(self, alert: Alert, moment: datetime) -> tuple[Hold, datetime] | None:
        """Why the alert may not go at that moment, and until when."""
        was_paused = alert.hold == Hold.PAUSE
        if until := self.paused_until(moment):
            return Hold.PAUSE, until
        if alert.timely and not was_paused:
            return None
        wakes = alert.priority == "high" and self._wake_for_high and not was_paused
        if self._quiet and not wakes and (until := self._quiet.ends_after(moment, self._zone)):
            return Hold.PAUSE if was_paused else Hold.QUIET, until
        return None


def reconsider_held(tx: Transaction, user: User) -> None:
    """Have held alerts looked at again, once quiet hours, a pause or the zone have changed."""
    for alert in alerts.held(tx, user.id):
        if alert.hold in (Hold.QUIET, Hold.PAUSE):
            alert.release_at = tx.now


def set_quiet_hours(tx: Transaction, user: User, words: str) -> None:
    """Hours, "off", "high on" or "high off". Raises ValueError."""
    heartbeat, wanted = heartbeats.of_user(tx, user.id), words.lower().strip()
    if wanted in ("high on", "high off"):
        heartbeat.wake_for_high = wanted == "high on"
    else:
        heartbeat.quiet = "off" if wanted == "off" else str(QuietHours.parse(wanted))
    reconsider_held(tx, user)
