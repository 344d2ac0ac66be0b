"""What became of one invitation, as the chat, the CalDAV server and the SMTP server show it."""

from dataclasses import dataclass


@dataclass
class Invitation:
    tag: str
    """The event's title."""

    approved: bool = False
    taps_to_mail_again: int = 0
    told_answered: int = 0
    told_sent: int = 0
    stored_answer: str = "NEEDS-ACTION"
    replies_taken: int = 0


def problems(one):
    """The person taps again after every setback, so an approved answer must get through."""
    due = int(one.approved)
    found = []
    if one.stored_answer != ("ACCEPTED" if one.approved else "NEEDS-ACTION"):
        found.append(f"{'lost' if due else 'untapped'}: the calendar has {one.stored_answer}")
    if one.replies_taken < due:
        found.append("lost: the organiser got no reply")
    if one.replies_taken > due + one.taps_to_mail_again:
        found.append(f"{'repeated' if due else 'untapped'}: {one.replies_taken} replies went")
    for what, told in {"answered": one.told_answered, "sent": one.told_sent}.items():
        if told != due:
            found.append(f"untrue: told {told} times that it was {what}")
    return [f"{problem} ({one.tag})" for problem in found]
