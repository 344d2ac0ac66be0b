"""Telling a user about the work that is being done for them."""

from bot.agent.work import Work
from bot.delivery.post import post
from bot.heartbeat.alerting import raise_alert
from bot.heartbeat.finding import Finding
from bot.heartbeat.rules import OWN_TASK
from bot.text.markdown import escape
from storage.transaction import Transaction


def tell(tx: Transaction, work: Work, text: str) -> None:
    """Of background work they hear by an alert, which quiet hours and pauses hold."""
    if work.chat:
        post(tx, work.user.id, escape(text), work.chat)
    else:
        finding = Finding("notify", text, "medium", OWN_TASK, origin="heartbeat", by_rule=True)
        raise_alert(tx, work.user, finding, tx.now)
