"""/today and /waiting, and the button that leads from one of their lines to its item."""

from bot.chat.commands.invocation import Invocation, number
from bot.heartbeat import alerting, news_items, task_list
from bot.heartbeat.checks import brief
from bot.heartbeat.finding import Finding
from bot.schedule.schedule import describe_moment
from bot.sources.wording import with_local_times
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from storage.stores import events, mails, own_addresses
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

SHOWN_CHARACTERS = 900
NO_MAIL = N_("I have no mail of yours. Connect an account with `tidings sources add`.")
NO_ADDRESS = N_(
    "I do not know which mail is yours. Tell me with `/addresses add` and your address."
)


def today(call: Invocation) -> None:
    page = brief.today(call.tx, call.user)
    call.say(page.text, page.buttons)


def waiting(call: Invocation) -> None:
    tx, user = call.tx, call.user
    tasks = task_list.current(tx, call.services.documents, user)
    page = brief.waiting(tx, user, tasks, number(call.argument) or 0)
    if not mails.has_any(tx, user.id):
        page.parts.append(_(NO_MAIL))
    elif not own_addresses.of_user(tx, user.id):
        page.parts.append(_(NO_ADDRESS))
    call.say(page.text, page.buttons)


def show(call: Invocation) -> str | None:
    tx, user = call.tx, call.user
    if (item := items.get(tx, user.id, number(call.argument) or 0)) is None:
        return _("I no longer have that.")
    alerting.show(tx, user, finding_for(tx, user, item))
    return None


def finding_for(tx: Transaction, user: User, item: StoredItem) -> Finding:
    [shown] = news_items.of_items(tx, [item.id])
    coming = (one.starts_at for one in events.of_item(tx, item.id) if one.ends_at > tx.now)
    when = describe_moment(next(coming, item.timestamp), user.zone)
    text = f"{when}\n{shorten(with_local_times(shown.text, user.zone), SHOWN_CHARACTERS)}"
    return Finding("notify", text, "medium", _("You asked to see it"), [shown], timely=True)
