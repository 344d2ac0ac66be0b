"""What the service prints as it starts."""

from bot.chat import codes
from bot.service.app import App
from bot.service.leadership import has_leader
from storage.stores import users
from storage.transaction import Transaction


async def welcome(app: App) -> str:
    if await has_leader(app):
        return "Tidings is running as a standby: it works, and leads if the leader stops."
    remote = " or ".join(name.capitalize() for name in app.remote_lines)
    lines = [
        f"Tidings is running. Model: {app.settings.models.main or 'none'}. See /help in the chat.",
        f"Files dropped into {app.settings.users_folder / users.OWNER / 'inbox'} are news.",
    ]
    if remote and (code := await app.db.write_global(_code_while_unclaimed)):
        lines.append(f"To become the owner, send the bot this one-time code on {remote}: {code}")
        lines.append("It lasts an hour, and `tidings users code` prints a new one.")
    return "\n".join(lines)


def _code_while_unclaimed(tx: Transaction) -> str | None:
    owner = users.owner(tx)
    # The link that `tidings setup` printed must still work.
    return None if users.remote_accounts_of(tx, owner.id) else codes.issue_another(tx, owner)
