"""/sites: those that "Always allow this site" has added."""

from bot.chat.commands.invocation import Invocation
from bot.net.sites import site_of
from storage import sites as stored


def sites(call: Invocation) -> str:
    verb, _, address = call.argument.partition(" ")
    if verb.lower() == "remove":
        site = site_of(address)
        if site and stored.disallow(call.tx, call.user.id, site):
            return f"I will ask again before I read `{site}`."
        return "That is not one of your /sites."
    allowed = sorted(stored.of_user(call.tx, call.user.id))
    if not allowed:
        return "You have allowed no site. When I ask to read a page, a button lets you."
    listing = "\n".join(f"- `{site}`" for site in allowed)
    return f"I read these without asking:\n{listing}\n\nTake one back: `/sites remove {allowed[0]}`"
