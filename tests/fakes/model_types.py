"""What a test tells the fake model to answer, and how it sees a request on any wire."""

import asyncio
import base64
import json
import re
from dataclasses import dataclass, field

JPEG = re.compile(r'(?:"|;base64,)(/9j/[\w+/=]+)"')
"""In base64, wherever a wire puts it."""


@dataclass
class Call:
    """A tool call. The fake makes up an id unless one is given."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = field(default=None, compare=False)

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Say:
    """A full answer. `input_tokens` includes `cached_tokens`; figures left out are counted."""

    text: str = ""
    cut_off: bool = False
    input_tokens: int | None = None
    cached_tokens: int = 0
    output_tokens: int | None = None
    cost: float | None = None
    calls: list[Call] = field(default_factory=list)
    thinking: str | None = None
    odds: dict[str, float] = field(default_factory=dict)
    """The probabilities of tokens, which Ollama gives if it is asked to."""

    pauses: dict[str, "Hang"] = field(default_factory=dict)
    """A stream waits after each of these pieces of the text, until that `Hang` is released."""

    breaks_after: str | None = None
    """A stream ends after this piece of the text, with no word of why."""

    repeats: bool = False
    """A Chat Completions stream repeats a call's name in each chunk, and its arguments whole."""


@dataclass
class Fail:
    status: int
    message: str = "The server had an error while processing your request."
    retry_after: float | str | None = None
    code: str | None = None


@dataclass
class Raw:
    """A body sent exactly as given, for servers that stray from the wire they claim to speak."""

    body: dict | list | str
    status: int = 200
    content_type: str = "text/plain"
    """For a body that is a str."""


@dataclass
class Endless:
    """An answer that ignores the reply limit, and is written as fast as the client reads."""

    part: str = "text"
    """What never ends: text, thinking, arguments, an error's message, or a stream's comments."""

    one_line: bool = False
    """A stream never finishes the event in which that part begins."""

    gzip: bool = False
    words: str = "and on "
    sent: int = field(default=0, init=False)
    """Bytes so far, before compression."""


@dataclass
class Hang:
    """Holds the answer back until `release`."""

    then: object = "Sorry for the wait."
    released: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def release(self):
        self.released.set()


class Rejected(Exception):
    def __init__(self, message, code=None, status=400):
        super().__init__(message)
        self.failure = Fail(status, message, code=code)


@dataclass
class SeenMessage:
    role: str
    text: str
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None


@dataclass
class SeenRequest:
    system: str
    messages: list[SeenMessage]
    tools: list[str]
    schema: dict | None
    body: dict = field(repr=False)
    headers: dict = field(default_factory=dict, repr=False)
    error: str | None = None
    """Why the fake rejected it, if it did."""

    @property
    def model(self):
        return self.body["model"]

    @property
    def images(self):
        return [base64.b64decode(data) for data in JPEG.findall(json.dumps(self.body))]

    @property
    def last(self):
        return self.messages[-1].text

    @property
    def text(self):
        parts = [self.system]
        for message in self.messages:
            parts += [message.text, *(f"{call.name} {call.json}" for call in message.calls)]
        return "\n".join(part for part in parts if part)

    @property
    def tokens(self):
        schemas = json.dumps(self.body["tools"]) if self.tools else ""
        return (len(self.text) + len(schemas) + 3) // 4


def seen_call(name, arguments, call_id):
    """Arguments read as a dict on every wire, unless they are not valid JSON."""
    try:
        return Call(name, json.loads(arguments), call_id)
    except (TypeError, ValueError):
        return Call(name, arguments, call_id)
