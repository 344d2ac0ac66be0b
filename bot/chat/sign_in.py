"""The one-time link to the dashboard, which chat and the command line both give."""

from bot.text.i18n import N_
from storage.stores import signins
from storage.stores.users import User
from storage.transaction import Transaction

OFF = N_("The dashboard is off, because TIDINGS_HTTP is.")
TERMS = N_(
    "It works once, within {count} minutes. Show it to nobody else.",
    count=signins.LINK_LASTS.seconds // 60,
)


def link(tx: Transaction, base: str, user: User) -> str:
    return f"{base}/dashboard/sign-in/{signins.issue_link(tx, user.id)}"
