"""/addresses: the mail addresses that are the user's own."""

from bot.chat.commands.invocation import Invocation
from bot.sources.own_addresses import MOST, declare
from bot.text.addresses import address_of
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from storage.stores import own_addresses

USAGE = N_("Say `/addresses add ada@example.org` or `/addresses remove ada@example.org`.")


def addresses(call: Invocation) -> str:
    verb, _space, rest = call.argument.lower().partition(" ")
    if verb:
        given = [address_of(one) for one in rest.replace(",", " ").split()]
        if verb not in ("add", "remove") or not given or not all(given):
            return _(USAGE)
        if verb == "add" and len(own_addresses.of_user(call.tx, call.user.id)) + len(given) > MOST:
            return _("I keep at most {most} addresses.", most=MOST)
        for address in given:
            declare(call.tx, call.user.id, address, is_own=verb == "add")
    own = sorted(own_addresses.of_user(call.tx, call.user.id))
    listing = "".join(f"\n- {escape(address)}" for address in own)
    known = _("I take these to be yours:") + listing if own else _("I know no address of yours.")
    purpose = _("They tell me which mail is to you, and what you have declined.")
    return f"{known}\n\n{purpose} {_(USAGE)}"
