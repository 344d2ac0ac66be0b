"""Joining a Chat Completions stream into the answer that it would have been in one piece."""

from bot.agent.models.server import Json

_TEXTS = ("refusal", "reasoning_content")


class Chunks:
    def __init__(self) -> None:
        self.began = False
        self.finish_reason: str | None = None
        self._message: Json = {"content": ""}
        self._calls: list[Json] = []
        self._call_at: dict[object, Json] = {}
        self._usage: Json = {}

    def add(self, chunk: Json) -> Json:
        """Take in one chunk, and return the delta that it carries."""
        self._usage = chunk.get("usage") or self._usage
        self.began |= bool(chunk.get("choices"))
        choice = (chunk.get("choices") or [{}])[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        for name in _TEXTS:
            if delta.get(name):
                self._message[name] = self._message.get(name, "") + delta[name]
        if details := delta.get("reasoning_details"):
            self._message.setdefault("reasoning_details", []).extend(details)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        self._message["content"] += text_of(delta.get("content"))
        return delta

    def whole(self) -> Json:
        message = self._message | {"tool_calls": self._calls}
        choice = {"message": message, "finish_reason": self.finish_reason}
        return {"choices": [choice], "usage": self._usage}

    def _add_to_call(self, piece: Json) -> None:
        call, function = self._call_at.get(piece.get("index")), piece.get("function") or {}
        # Some servers give every call the same index, and some every piece a new id.
        if call is None or (function.get("name") and piece.get("id") not in (None, "", call["id"])):
            call = {"id": piece.get("id"), "function": {"name": "", "arguments": ""}}
            self._call_at[piece.get("index")] = call
            self._calls.append(call)
        if "extra_content" in piece:
            call["extra_content"] = piece["extra_content"]
        known = call["function"]
        known["name"] = _joined(known["name"], function.get("name") or "")
        arguments = function.get("arguments") or ""
        if isinstance(arguments, str):
            known["arguments"] += arguments
        else:
            known["arguments"] = arguments


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def hidden_in(message: Json) -> str:
    """The thinking and tool calls in a message or a delta. Some servers give the thinking twice."""
    details = (part.get("text") or "" for part in message.get("reasoning_details") or ())
    thinking = message.get("reasoning_content") or message.get("reasoning") or "".join(details)
    functions = (call.get("function") or {} for call in message.get("tool_calls") or ())
    return f"{thinking}{''.join(str(function.get('arguments') or '') for function in functions)}"


def _joined(so_far: str, piece: str) -> str:
    """A name comes in pieces, or whole in every chunk."""
    return piece if piece.startswith(so_far) else so_far + piece
