"""The pieces of a preview. Whatever they show is shown as it is, and cannot pass for our words."""

from collections.abc import Iterable

from bot.sources.mail.threads import sent_to
from bot.text.i18n import _
from bot.text.markdown import code_block, escape, reveal
from storage.stores import own_addresses
from storage.transaction import Transaction


def text(words: str) -> str:
    return escape(reveal(" ".join(words.split())))


def fields(title: str, values: dict[str, str]) -> str:
    lines = (
        _("**{name}:** {value}", name=name, value=text(value))
        for name, value in values.items()
        if value
    )
    return "\n".join([f"**{title}**", *lines])


def body(words: str) -> str:
    return code_block(reveal(words)) if words.strip() else f"_{_('(no text)')}_"


def warning(words: str) -> str:
    return f"⚠️ {text(words)}"


def new_recipients(tx: Transaction, user_id: int, addresses: Iterable[str]) -> list[str]:
    own = own_addresses.of_user(tx, user_id)
    new = [a for a in addresses if a not in own and not sent_to(tx, user_id, a, own)]
    words = _("New recipient: you have not written to {people} before.", people=", ".join(new))
    return [warning(words)] if new else []
