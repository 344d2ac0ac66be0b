"""One-time codes that join an account to a user. The owner's first code is one of these."""

import re
import secrets
from datetime import timedelta

from bot.text.i18n import N_
from storage.stores import codes, users
from storage.stores.codes import Guesses, LinkCode
from storage.stores.tokens import digest_of
from storage.stores.users import User
from storage.transaction import Transaction

ALPHABET = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"
SHAPE = re.compile(f"[{ALPHABET}]{{4}}(-[{ALPHABET}]{{4}}){{2}}")
LASTS = timedelta(hours=1)
MOST_GUESSES = 5
WRONG = N_("That code is wrong or has expired.")


def random_code(groups: int) -> str:
    return "-".join("".join(secrets.choice(ALPHABET) for _ in range(4)) for _ in range(groups))


def issue(tx: Transaction, user: User) -> str:
    """A code that replaces the user's earlier ones."""
    codes.revoke_link_codes(tx, user.id)
    return issue_another(tx, user)


def issue_another(tx: Transaction, user: User) -> str:
    """60 random bits. Using any one of a user's codes ends them all."""
    code = random_code(groups=3)
    tx.add(LinkCode(digest=digest_of(code), user_id=user.id, expires_at=tx.now + LASTS))
    return code


def code_in(text: str) -> str | None:
    """The code, if the message is one: alone, or after /start or /link."""
    bare = re.sub(r"^/(START|LINK)\s+", "", text.strip().upper()).strip("`*. ")
    return bare if SHAPE.fullmatch(bare) else None


def is_locked_out(tx: Transaction, account: str) -> bool:
    guesses = codes.guesses(tx, account)
    return guesses is not None and guesses.wrong >= MOST_GUESSES


def check(tx: Transaction, account: str, code: str) -> User | None:
    """The user whom the code is for. A wrong one counts against the account."""
    if is_locked_out(tx, account):
        return None
    if found := codes.link_code(tx, digest_of(code)):
        return users.get(tx, found.user_id)
    wrong = guesses.wrong if (guesses := codes.guesses(tx, account)) else 0
    tx.merge(Guesses(account=account, wrong=wrong + 1, expires_at=tx.now + LASTS))
    return None
