"""Memory that comes unasked: older passages that bear on the user's message."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.conversation.opening import Opening
from bot.conversation.rebuild import typed_in
from bot.memory.item import CONVERSATION, is_own_words
from bot.memory.search import Chunk, Memory
from bot.text.fence import fenced
from bot.text.markdown import shorten
from bot.text.size import cut, tokens

MOST_PASSAGES, MOST_TOKENS, PASSAGE_TOKENS = 3, 700, 300
OPENING = "[From memory, found for the message below. It may be old or beside the point.]"


@dataclass(frozen=True)
class Recalled:
    text: str = ""
    holds_outside_text: bool = False


async def recall_for(memory: Memory, opening: Opening) -> Recalled:
    message = "\n".join(typed_in(opening.new_rows))
    in_prompt = {(CONVERSATION, str(row.seq)) for row in opening.rows}
    shown: list[Chunk] = []
    for chunk in await memory.bearing_on(opening.user, message):
        is_new = (chunk.source_kind, chunk.source_ref) not in in_prompt
        if is_new and tokens(_text([*shown, chunk], opening)) <= MOST_TOKENS:
            shown.append(chunk)
        if len(shown) == MOST_PASSAGES:
            break
    return Recalled(_text(shown, opening), not all(map(_is_own, shown))) if shown else Recalled()


def _text(chunks: Sequence[Chunk], opening: Opening) -> str:
    lines = [OPENING]
    for chunk in chunks:
        day, content = chunk.day(opening.user.zone), cut(chunk.content.strip(), PASSAGE_TOKENS)
        if _is_own(chunk):
            lines.append(f"[{day}, the {chunk.author} said:] {content}")
        else:
            head = shorten(": ".join(filter(None, (chunk.author, chunk.title))), 200)
            lines += [
                f"[{day}, chunk {chunk.id}:]",
                fenced(f"{chunk.source_kind}, {head}\n{content}"),
            ]
    return "\n".join([*lines, "[End of memory]"])


def _is_own(chunk: Chunk) -> bool:
    return is_own_words(chunk.source_kind, chunk.source_id)
