"""Telling a user about the work that is being done for them."""

from bot.agent.work import Work
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.heartbeat.alerting import raise_alert
from bot.heartbeat.finding import Finding
from bot.heartbeat.rules import OWN_TASK
from bot.text.deferred import translated
from bot.text.i18n import _
from bot.text.markdown import escape
from storage.transaction import Transaction


def tell(tx: Transaction, work: Work, text: str) -> None:
    """Of background work they hear by an alert, which quiet hours and pauses hold."""
    with speaking_to(tx, work.user.id, work.chat):
        text = translated(text)
        if work.chat:
            post(tx, work.user.id, escape(text), work.chat)
        else:
            finding = Finding(
                "notify", text, "medium", _(OWN_TASK), origin=_("heartbeat"), by_rule=True
            )
            raise_alert(tx, work.user, finding, tx.now)
