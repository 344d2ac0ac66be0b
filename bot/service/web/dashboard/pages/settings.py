"""The user's time zone, language and quiet hours, which chat's commands also set."""

from typing import Any
from zoneinfo import available_timezones

from starlette.responses import Response

from bot.heartbeat import holds, time_zone
from bot.schedule.zones import REGIONS, find_zone
from bot.service.web.dashboard.forms import TICKED, Refusal
from bot.service.web.dashboard.visit import Page, Visit
from bot.text.i18n import ENGLISH, LANGUAGES
from storage.stores import heartbeats, reminders, users
from storage.transaction import Transaction


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    return visit.page("settings", refusal, **await visit.app.db.read(_gather, visit))


async def save(visit: Visit) -> Response:
    try:
        said = await visit.app.db.write(visit.user.id, _change, visit)
    except Refusal as refusal:
        return await show(visit, refusal)
    return await visit.done("/settings", said)


def _change(tx: Transaction, visit: Visit) -> str:
    """Only what differs from the form as it was shown, or a save would pin each default."""
    user, said = users.get(tx, visit.user.id), "Saved."

    def changed(name: str) -> str | None:
        return visit.text(name) if visit.text(name) != visit.text(f"was_{name}") else None

    if (wanted := changed("zone")) is not None:
        if (zone := find_zone(wanted)) is None:
            raise Refusal(
                422, "Not saved. Give a time zone or a large city, such as Europe/Berlin."
            )
        time_zone.change(tx, visit.app.documents, user, zone)
        if reminders.coming(tx, user.id):
            said += " A one-off reminder keeps its moment, not its hour."
    if (language := changed("language")) is not None:
        if language not in LANGUAGES:
            raise Refusal(422, "Not saved. Choose one of the languages.")
        user.language = language
    try:
        if (hours := changed("quiet")) is not None:
            holds.set_quiet_hours(tx, user, hours or "off")
    except ValueError as error:
        raise Refusal(422, f"Not saved. {error}") from None
    if (
        hours is None
        and not visit.text("quiet")
        and (default := holds.quiet_hours(user, heartbeats.of_user(tx, user.id)))
    ):
        said += f" With a time zone, alerts wait during {default} unless you change that."
    if (wakes := changed("high")) is not None:
        holds.set_quiet_hours(tx, user, "high on" if wakes else "high off")
    return said


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    user, heartbeat = visit.user, heartbeats.of_user(tx, visit.user.id)
    language = user.language or visit.app.settings.language
    return {
        "stored": {
            "zone": user.timezone or "",
            "language": language if language in LANGUAGES else ENGLISH,
            "quiet": str(holds.quiet_hours(user, heartbeat) or ""),
            "high": TICKED if heartbeat.wake_for_high else "",
        },
        "zones": sorted(name for name in available_timezones() if name.startswith(REGIONS)),
        "languages": LANGUAGES,
        "accounts": [
            (one, visit.app.admission.admits(one)) for one in users.remote_accounts_of(tx, user.id)
        ],
    }


PAGES = (Page("GET", "/settings", show), Page("POST", "/settings/save", save))
