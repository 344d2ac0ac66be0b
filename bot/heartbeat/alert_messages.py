"""How alerts read in the chat: one alone, a digest, and the answer to Why."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from bot.delivery.open_alerts import command
from bot.text.i18n import _, ngettext
from bot.text.markdown import escape, excerpt
from channels.messages import Button
from storage.stores.alerts import Alert

MOST_AT_ONCE = 15
"""More alerts than this are a flood, which is shown a page at a time."""

PAGE_CHARACTERS = 2800
"""With its heading, a page is one message on every channel."""

Message = tuple[str, list[Button]]
"""A text, and the button that leads to its next page if it has one."""


def announcement(group: Sequence[Alert], number: int, numbered: Collection[int] = ()) -> Message:
    """Those that a command such as /reply can act on show their numbers."""

    def entry(alert: Alert) -> str:
        return _entry(alert) + (f"\n\\#{alert.id}" if alert.id in numbered else "")

    if len(group) == 1:
        return f"🔔 {entry(group[0])}", []
    text, more = _page(group, entry, command("more", number), 0)
    heading = ngettext("Digest: {count} thing", "Digest: {count} things", len(group))
    return f"🔔 **{heading}**\n\n{text}", more


def listing(group: Sequence[Alert], number: int, start: int = 0) -> Message:
    return _page(group, _entry, command("more", number), start)


def reasons(group: Sequence[Alert], number: int, start: int = 0) -> Message:
    return _page(group, _reason, command("why", number), start)


def _page(group: Sequence[Alert], word: Callable[[Alert], str], more: str, start: int) -> Message:
    entries: list[str] = []
    space = PAGE_CHARACTERS
    for alert in _each_task_first(group)[start:]:
        space -= len(entry := word(alert))
        if entries and space < 0 and len(group) > MOST_AT_ONCE:
            rest = ngettext(
                "…and {count} more.", "…and {count} more.", len(group) - start - len(entries)
            )
            return "\n\n".join([*entries, rest]), [
                Button(_("More"), f"{more} {start + len(entries)}")
            ]
        entries.append(entry)
    return "\n\n".join(entries) or _("That was all."), []


def _each_task_first(group: Sequence[Alert]) -> list[Alert]:
    """In a flood the tasks take turns, so that one task's hundreds do not bury another's one."""
    if len(group) <= MOST_AT_ONCE:
        return list(group)
    seen, place = Counter[str](), dict[int, int]()
    for alert in group:
        place[alert.id] = seen[alert.task]
        seen[alert.task] += 1
    return sorted(group, key=lambda alert: place[alert.id])


def _entry(alert: Alert) -> str:
    return f"{alert.text}\n_{escape(alert.origin)}_"


def _reason(alert: Alert) -> str:
    evidence = escape(alert.evidence or alert.origin)
    return _(
        "**Task:** {task}\n**Evidence:** {evidence}", task=excerpt(alert.task), evidence=evidence
    )
