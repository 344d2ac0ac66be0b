"""The one-time link to the dashboard, which chat and the command line both give."""

from storage.stores import signins
from storage.stores.users import User
from storage.transaction import Transaction

OFF = "The dashboard is off, because TIDINGS_HTTP is."
TERMS = f"It works once, within {signins.LINK_LASTS.seconds // 60} minutes. Show it to nobody else."


def link(tx: Transaction, base: str, user: User) -> str:
    return f"{base}/dashboard/sign-in/{signins.issue_link(tx, user.id)}"
