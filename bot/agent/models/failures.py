"""What a provider's error means, and what to tell the user about it."""

import re
from enum import Enum

from bot.agent.models.protocol import ContextOverflow, ModelError, TimedOut, Unavailable
from bot.agent.models.wire import WireError
from bot.settings.models import ModelSpec
from bot.text.i18n import N_


class Failure(Enum):
    """Each value is the sentence for the user. None of them quotes the provider."""

    UNREACHABLE = N_(
        "I could not reach the model, so check {setting}_URL and that its server is up."
    )
    TIMED_OUT = N_(
        "The model took too long to answer, so try again, raise TIDINGS_MODEL_TIMEOUT or set "
        "{setting} to a faster one."
    )
    BUSY = N_(
        "The model is getting too many requests, so try again in a minute or change {setting}."
    )
    DOWN = N_("The model's server is having trouble, so try again shortly or change {setting}.")
    NO_CREDIT = N_(
        "The model's account is out of credit or quota, so top it up or change {setting}."
    )
    BAD_KEY = N_("The model's provider refused access, so check {setting}_KEY.")
    NOT_FOUND = N_("The model was not found, so check {setting} and {setting}_URL.")
    NOT_PULLED = N_(
        "Ollama does not have the model, so run `ollama pull {name}` or change {setting}."
    )
    NO_MEMORY = N_(
        "The model does not fit in its server's memory, so lower TIDINGS_CONTEXT_TOKENS or set "
        "{setting} to a smaller one."
    )
    FILTERED = N_("The provider's content filter blocked that, so reword it or change {setting}.")
    UNREADABLE = N_("I could not read the model's answer, so check {setting} and {setting}_URL.")
    REJECTED = N_("The model's provider rejected the request, so try /new or check {setting}.")
    NO_TOOLS = N_("The model cannot use tools, so set {setting} to one that can.")
    NO_SCHEMA = N_("The model cannot answer in JSON, so set {setting} to one that can.")
    NO_STREAM = N_("The model's server cannot stream, so check {setting} and {setting}_URL.")
    NO_IMAGES = N_(
        "The model cannot see photos, so say it in words or set {setting} to one that can."
    )
    NO_THINKING = N_("The model does not take that level of thinking, so change TIDINGS_THINKING.")
    REPLY_LIMIT = N_("The model does not take that reply limit, so change TIDINGS_REPLY_TOKENS.")
    UNSIGNED_CALL = N_("The model refused a tool call that it had not signed, so ask again.")
    LOST_REASONING = N_("The model refused a tool call without its reasoning, so try /new.")
    STALE_THINKING = N_("The model refused its own earlier thinking, so ask again.")
    USER_AFTER_TOOL = N_("The model refused the order of the earlier messages, so try /new.")
    ODD_CALL_ID = N_("The model refused the id of an earlier tool call, so try /new.")
    OVERFLOW = N_("That was too much for the model to read at once, so send something shorter.")

    @property
    def passes(self) -> bool:
        return self in (Failure.UNREACHABLE, Failure.BUSY, Failure.DOWN)

    def error(self, spec: ModelSpec) -> ModelError:
        message = self.value.format(setting=spec.setting, name=spec.name)
        if self is Failure.TIMED_OUT:
            return TimedOut(message)
        is_outage = self.passes or self in (Failure.NO_CREDIT, Failure.NO_MEMORY)
        return Unavailable(message) if is_outage else ModelError(message)


# Servers disagree on the status for these (llama.cpp answers 500 to tools it cannot use), so their
# wording decides. The first match wins.
_WORDINGS = {
    Failure.OVERFLOW: (
        r"context_length_exceeded|exceed_context_size|(prompt|input) (is )?too long"
        r"|maximum (context|prompt|model) length|exceeds? (the )?(\w+ ){0,2}context"
        r"|context length of only|greater than the context length|request too large"
        r"|exceeds the maximum number of tokens|context (size|window) (has been |was )?exceeded"
    ),
    Failure.NO_CREDIT: (
        r"insufficient[_ ](quota|credit|balance|funds)|credit balance|spend_limit_reached"
        r"|billing_(hard_limit|not_active|error)|api usage limits|key limit exceeded"
    ),
    # Gemini and xAI answer 400 to a bad key.
    Failure.BAD_KEY: r"api[_ ]key[_ ](not valid|invalid|expired)|(valid|incorrect) api key",
    Failure.UNSIGNED_CALL: r"missing (a )?.?thought_signature|reasoning details to be preserved",
    Failure.LOST_REASONING: (
        r"missing .?reasoning_content|reasoning_content\W+(is missing|in the thinking mode)"
    ),
    Failure.STALE_THINKING: r"bound to a different conversation|signature` in `thinking",
    Failure.USER_AFTER_TOOL: r"user\W+after role\W+tool|roles must alternate",
    Failure.ODD_CALL_ID: r"tool_use[._]id: string should match|tool call id was",
    Failure.NO_THINKING: (
        r"reasoning[_. ]?effort|thinking[_ ](level|budget)|budget_tokens|think value"
        r"|(not|n't) support (thinking|reasoning)|reasoning is mandatory"
    ),
    Failure.REPLY_LIMIT: (r"max_\w*tokens\W+(is too large|must be|value|\d+ > \d+|integer below)"),
    Failure.NO_MEMORY: r"requires more (system|gpu) memory|out of memory",
    Failure.FILTERED: r"content_filter|content_policy|flagged",
    Failure.NO_STREAM: (
        r"stream_options|(verified to|tools with|(not|n't) support) stream"
        r"|\bstream(ing)?\W+(is )?(not |un)supported"
    ),
    Failure.NO_IMAGES: (
        r"(not|n't|endpoints found that) support (image|vision|multi-?modal)|not a multi-?modal"
        r"|image[\w ]{0,20} (not |un|only )supported|unknown variant\W+image_url"
        r"|required for image input"
    ),
    Failure.NO_TOOLS: (
        r"(not|n't|endpoints found that) support (tool|function)|requires --jinja"
        r"|--enable-auto-tool-choice|(unsupported|unknown|unrecognized) [\w ]+\W+tools\b"
        r"|(tools?|function)( use| calling| calls)?\W+(is|are) (not |un)(supported|enabled)"
    ),
    Failure.NO_SCHEMA: (
        r"response_format|json[_ ]schema|output_config|output format|structured output"
        r"|text\.format|grammar"
    ),
}

_WINDOW = (
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context length of only|n_ctx\W"
    r"|context size \(|tokens allowed \(|(?:tokens|\d) >)\W*(\d+)"
)


def diagnose(error: WireError, spec: ModelSpec) -> Failure:
    status, body = error.status, error.body.lower()
    if status is None:
        return Failure.UNREACHABLE
    for failure, wording in _WORDINGS.items():
        if re.search(wording, body):
            return failure
    if status < 400:
        return Failure.UNREADABLE
    if status >= 500 or status in (408, 409):
        return Failure.DOWN
    if status == 404 and spec.provider == "ollama" and "model" in body:
        return Failure.NOT_PULLED
    return {
        401: Failure.BAD_KEY,
        402: Failure.NO_CREDIT,
        403: Failure.BAD_KEY,
        404: Failure.NOT_FOUND,
        405: Failure.NOT_FOUND,
        413: Failure.OVERFLOW,
        429: Failure.BUSY,
    }.get(status, Failure.REJECTED)


def overflow(error: WireError) -> ContextOverflow:
    named = re.search(_WINDOW, error.body.lower())
    return ContextOverflow(int(named[1]) or None if named else None)
