"""Commands about what is remembered."""

from bot.chat.commands import answers
from bot.chat.commands.invocation import Invocation
from bot.conversation.indexing import index_some, source_name
from bot.memory import keywords
from bot.memory.documents.receipts import describe
from bot.memory.documents.store import MEMORY
from bot.memory.item import is_bots_message
from bot.text.i18n import _
from bot.text.markdown import code_block, escape, excerpt
from bot.text.phrase import Phrase
from bot.text.snippet import snippet
from storage.stores import inbox

RESULTS_SHOWN = 5
SHORTEST_PHRASE_BYTES = 3


def show(call: Invocation) -> str:
    text = call.services.documents.read(call.tx, call.user, MEMORY)
    return (
        code_block(text) if text.strip() else _("`MEMORY.md` is empty. Tell me what to remember.")
    )


def undo(call: Invocation) -> str:
    if call.argument:
        return answers.undo_receipt(call)
    change = call.services.documents.undo(call.tx, call.user, MEMORY)
    if change is None:
        return _("`MEMORY.md` has no change to undo.")
    return _("Undid the last change to `MEMORY.md`.") + f"\n{describe(change)}"


def search(call: Invocation) -> str:
    if not call.argument:
        return _("What shall I look for? For instance: `/search door code`")
    index_some(call.tx, call.user.id)
    entries = []
    for chunk in keywords.search(call.tx, call.user.id, call.argument, RESULTS_SHOWN):
        source = f"{chunk.source_kind} ({source_name(chunk.source_kind, chunk.source_id)})"
        heading = " · ".join(filter(None, [source, str(chunk.day(call.user.zone)), chunk.title]))
        is_ours = is_bots_message(chunk.source_kind, chunk.author)
        text = _as_shown(chunk.content) if is_ours else chunk.content
        entries.append(f"**{excerpt(heading)}**\n{escape(snippet(text, call.argument))}")
    return "\n\n".join(entries) or _("I found nothing.")


def _as_shown(markdown: str) -> str:
    """Our replies and alerts are stored as Markdown. Everyone else's text is literal."""
    # Imported late: most command lines never need the Markdown parser.
    from channels.markup.render import render
    from channels.markup.spans import plain

    return plain(render(markdown))


def forget(call: Invocation) -> str | None:
    phrase = Phrase(call.argument.strip('"“”'))
    if len(phrase.text.encode()) < SHORTEST_PHRASE_BYTES:
        return _("Which words shall I erase? For instance: `/forget door code`")
    call.enqueue(inbox.Kind.FORGET_PREVIEW, phrase.text)
    return None
