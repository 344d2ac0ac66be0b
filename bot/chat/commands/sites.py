"""/sites: those that "Always allow this site" has added."""

from bot.chat.commands.invocation import Invocation
from bot.net.sites import site_of
from bot.text.i18n import _
from storage.stores import sites as stored


def sites(call: Invocation) -> str:
    verb, _space, address = call.argument.partition(" ")
    site = site_of(address)
    if verb.lower() == "add" and site:
        stored.allow(call.tx, call.user.id, site)
        return _("From now on I read `{site}` without asking.", site=site)
    if verb.lower() == "remove":
        if site and stored.disallow(call.tx, call.user.id, site):
            return _("I will ask again before I read `{site}`.", site=site)
        return _("That is not one of your /sites.")
    if verb:
        return _("Say `/sites add example.org` or `/sites remove example.org`.")
    allowed = sorted(stored.of_user(call.tx, call.user.id))
    if not allowed:
        return _("You have allowed no site. When I ask to read a page, a button lets you.")
    listing = "\n".join(f"- `{site}`" for site in allowed)
    return _(
        "I read these without asking:\n{sites}\n\nTake one back: `/sites remove {site}`",
        sites=listing,
        site=allowed[0],
    )
