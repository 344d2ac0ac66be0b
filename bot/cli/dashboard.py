"""`tidings dashboard`."""

import sys
from typing import TYPE_CHECKING

from bot.cli.common import OWNER, Refusal, UserOption, find_user, pass_app

if TYPE_CHECKING:
    from bot.service.app import App


@pass_app
async def dashboard(app: "App", user: UserOption = OWNER) -> None:
    """Print a one-time link that signs a user in to the dashboard."""
    from bot.chat import sign_in

    found, base = await find_user(app, user), app.settings.link_base
    if base is None:
        raise Refusal(sign_in.OFF)
    if not await app.db.read(app.admission.admits_user, found):
        raise Refusal(f"{user} has no account that is let in. `tidings users` lists them.")
    print(await app.db.write(found.id, sign_in.link, base, found))
    print(f"{sign_in.TERMS} Tidings must be running.", file=sys.stderr)
