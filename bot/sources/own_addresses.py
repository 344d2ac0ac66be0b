"""Learning which addresses are the user's own. They say whose mail is whose, and who declined."""

from collections.abc import Iterable

from bot.memory.scrubbing import without_forgotten
from bot.text.addresses import address_of
from bot.text.storable import storable
from storage.stores import events, own_addresses
from storage.stores.memory import tombstones
from storage.stores.own_addresses import OwnAddress
from storage.transaction import Transaction

MOST = 200


def learn(tx: Transaction, user_id: int, addresses: Iterable[str], source_id: str | None) -> None:
    """Except those that the user has disowned, or has had forgotten."""
    known = {row.address for row in own_addresses.rows(tx, user_id)}
    for address in {address_of(storable(one)) for one in addresses} - known - {""}:
        is_forgotten = without_forgotten(address, tombstones.of_user(tx, user_id)) != address
        if len(known) < MOST and not is_forgotten:
            tx.insert(OwnAddress(user_id=user_id, address=address, source_id=source_id))
            events.refill_those_with_attendees(tx, user_id)


def declare(tx: Transaction, user_id: int, address: str, *, is_own: bool) -> None:
    """Store what the user says of an address. Nothing learnt from a source overrules it."""
    rows = [row for row in own_addresses.rows(tx, user_id) if row.address == address]
    for row in rows or [tx.insert(OwnAddress(user_id=user_id, address=address))]:
        row.is_own, row.source_id = is_own, None
    events.refill_those_with_attendees(tx, user_id)
