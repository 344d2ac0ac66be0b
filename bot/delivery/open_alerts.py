"""Taking alerts back: when the user says so, or a source shows that they have dealt with it."""

from collections.abc import Callable, Collection, Sequence

from storage.stores import alerts, deadlines, evidence, judgments, outbox
from storage.stores.alerts import Alert, Hold
from storage.transaction import Transaction

DONE, NOT_USEFUL = "done", "not-useful"


def command(verb: str, number: int) -> str:
    return f"/alert {verb} {number}"


def take_back(tx: Transaction, group: Sequence[Alert]) -> None:
    """Keep these from going out, even if their message is waiting in the outbox already."""
    for user_id, number in {(alert.user_id, alert.message) for alert in group}:
        if number and outbox.withdraw(tx, user_id, command(DONE, number)):
            for other in alerts.in_message(tx, user_id, number):
                if other.message == number and not (other.feedback or other.release_at):
                    other.hold, other.release_at = Hold.DIGEST, tx.now  # The rest of a digest.
    for alert in group:
        alert.release_at = None


def dealt_with(
    tx: Transaction,
    user_id: int,
    item_ids: Collection[int],
    is_dealt_with: Callable[[int], bool] = lambda _: False,
) -> None:
    """These items give no more alerts. One that also cites another stays, unless that is over."""
    evidence.drop_about(tx, user_id, item_ids)
    deadlines.drop_about(tx, user_id, item_ids)
    close_about(tx, user_id, item_ids, is_dealt_with)


def close_about(
    tx: Transaction,
    user_id: int,
    item_ids: Collection[int],
    is_dealt_with: Callable[[int], bool] = lambda _: False,
) -> None:
    over = [
        alert
        for alert, cited in alerts.open_citing(tx, user_id, item_ids)
        if all(item_id in item_ids or is_dealt_with(item_id) for item_id in cited)
    ]
    close(tx, over)


def learn_from_answer(tx: Transaction, user_id: int, item_ids: Collection[int]) -> None:
    """The user saw an alert, and then wrote to someone about it. Call it before `dealt_with`."""
    for alert, _ in alerts.open_citing(tx, user_id, item_ids):
        if alert.message:
            learn_from(tx, alert, DONE)


def learn_from(tx: Transaction, alert: Alert, feedback: str) -> None:
    """Only an alert about news is an example of what triage should have done."""
    item_ids, is_wanted = alerts.news_in(tx, alert.id), feedback != NOT_USEFUL
    judgments.note_feedback(
        tx, alert.user_id, item_ids, wanted=is_wanted, is_explicit=not is_wanted
    )


def close(tx: Transaction, group: Sequence[Alert]) -> None:
    take_back(tx, group)
    for alert in group:
        alert.feedback = DONE
