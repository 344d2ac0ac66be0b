"""The fake model's answers as streams. Each wire's whole answer is cut up as its servers do."""

import asyncio
import json
import zlib
from contextlib import suppress
from itertools import chain, pairwise, repeat

from aiohttp import web

from tests.fakes.model_types import Call, Fail, Say
from tests.fakes.model_wires import Anthropic, ChatCompletions, Ollama, Responses

MOST_PIECES = 20
MARK = "~"
"""Stands where an endless answer goes on for ever."""


async def stream(http, wire, say, request):
    response = web.StreamResponse(headers={"Content-Type": _content_type(wire)})
    with suppress(ConnectionResetError):  # The client was killed meanwhile.
        await response.prepare(http)
        await _write_events(response, _events(wire, say, request), say)
    return response


async def write_endlessly(http, wire, endless, request, streamed):
    say = {
        "thinking": Say(thinking=MARK),
        "arguments": Say(calls=[Call("glob", {"pattern": MARK}, "call_0")]),
    }.get(endless.part, Say(MARK))
    say.input_tokens = say.output_tokens = 0
    status, kind, unit = 200, "application/json", endless.words
    if endless.part == "error":
        status, start = 400, json.dumps(wire.error(Fail(400, MARK)))
    elif not streamed:
        start = json.dumps(wire.answer(say, request))
    else:
        kind, events = _content_type(wire), [event for event, _ in _events(wire, say, request)]
        start = "".join(events)
        if not endless.one_line:
            marked = next(event for event in events if MARK in event)
            start = start[: start.index(marked)]
            unit = ": alive\n\n" if endless.part == "comments" else marked.replace(MARK, unit)
    headers = {"Content-Type": kind} | ({"Content-Encoding": "gzip"} if endless.gzip else {})
    response, packer = (
        web.StreamResponse(status=status, headers=headers),
        zlib.compressobj(wbits=31),
    )
    block = unit.encode() * ((2**22 if endless.gzip else 2**16) // len(unit) + 1)
    with suppress(ConnectionError):
        await response.prepare(http)
        for data in chain([start.partition(MARK)[0].encode()], repeat(block)):
            endless.sent += len(data)
            packed = (
                packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) if endless.gzip else data
            )
            await response.write(packed)
            await asyncio.sleep(0.001)  # A write that need not wait would starve the test's loop.
    return response


def _content_type(wire):
    return "application/x-ndjson" if isinstance(wire, Ollama) else "text/event-stream"


def _events(wire, say, request):
    """Each as it is written, with the text that it adds."""
    for event, text in EVENTS[type(wire)](wire.answer(say, request), say, request.body):
        data = event if isinstance(event, str) else json.dumps(event)
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        yield f"{data}\n" if isinstance(wire, Ollama) else f"{name}data: {data}\n\n", text


async def _write_events(response, events, say):
    written, pauses = "", dict(say.pauses)
    for event, text in events:
        await response.write(event.encode())
        written += text
        for words in [words for words in pauses if words in written]:
            await pauses.pop(words).released.wait()
        if say.breaks_after and say.breaks_after in written:
            break


def _pieces(text, say=None):
    """A pause or a break always falls between two pieces."""
    marks = [*say.pauses, say.breaks_after] if say else []
    cuts = {text.index(words) + len(words) for words in marks if words and words in text}
    cuts |= {*range(0, len(text), max(3, len(text) // MOST_PIECES)), len(text)}
    ends = sorted(cuts)
    return [text[start:end] for start, end in pairwise(ends)]


def _chat_completions(whole, say, body):
    head = {key: whole[key] for key in ("id", "created", "model", "provider")}
    head["object"] = "chat.completion.chunk"

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""}), ""
    message = whole["choices"][0]["message"]
    if thinking := {key: message[key] for key in message if key.startswith("reasoning")}:
        yield chunk(thinking), ""
    for text in _pieces(say.text, say):
        yield chunk({"content": text}), text
    for index, call in enumerate(say.calls):
        opening = message["tool_calls"][index] | {"function": {"name": call.name}}
        yield chunk({"tool_calls": [{"index": index, **opening}]}), ""
        for piece in [*_pieces(call.json), *([call.json] if say.repeats else [])]:
            function = {"arguments": piece, **({"name": call.name} if say.repeats else {})}
            yield chunk({"tool_calls": [{"index": index, "function": function}]}), ""
    yield chunk({}, whole["choices"][0]["finish_reason"]), ""
    if body.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": whole["usage"]}, ""
    yield "[DONE]", ""


def _ollama(whole, say, body):
    def line(**fields):
        message = {"role": "assistant", "content": "", **fields}
        return {"model": whole["model"], "message": message, "done": False}

    if say.thinking:
        yield line(thinking=say.thinking), ""
    for text in _pieces(say.text, say):
        yield line(content=text), text
    for call in whole["message"].get("tool_calls", ()):
        yield line(tool_calls=[call]), ""
    yield whole | {"message": {"role": "assistant", "content": ""}}, ""


def _responses(whole, say, body):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": 0, **fields}

    begun = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield event("created", response=whole | begun), ""
    for index, item in enumerate(whole["output"]):
        place = {"item_id": item["id"], "output_index": index}
        empty = {
            "message": {"content": []},
            "function_call": {"arguments": ""},
            "reasoning": {"encrypted_content": None},
        }
        yield event("output_item.added", output_index=index, item=item | empty[item["type"]]), ""
        if item["type"] == "reasoning":
            delta = {"summary_index": 0, "delta": say.thinking}
            yield event("reasoning_summary_text.delta", **place, **delta), ""
        if item["type"] == "message":
            for text in _pieces(say.text, say):
                delta = {"content_index": 0, "delta": text, "logprobs": []}
                yield event("output_text.delta", **place, **delta), text
        for piece in _pieces(item.get("arguments", "")):
            yield event("function_call_arguments.delta", **place, delta=piece), ""
        yield event("output_item.done", output_index=index, item=item), ""
    yield event(whole["status"], response=whole), ""


def _anthropic(whole, say, body):
    usage = whole["usage"]
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | begun}, ""
    for index, block in enumerate(whole["content"]):
        match block["type"]:
            case "text":
                empty = {"text": ""}
                deltas = [{"type": "text_delta", "text": t} for t in _pieces(block["text"], say)]
            case "thinking":
                empty = {"thinking": "", "signature": ""}
                deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
            case _:
                empty = {"input": {}}
                pieces = _pieces(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}, ""
        for delta in deltas:
            event = {"type": "content_block_delta", "index": index, "delta": delta}
            yield event, delta.get("text", "")
        yield {"type": "content_block_stop", "index": index}, ""
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    output = {"output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": ending, "usage": output}, ""
    yield {"type": "message_stop"}, ""


EVENTS = {
    ChatCompletions: _chat_completions,
    Ollama: _ollama,
    Responses: _responses,
    Anthropic: _anthropic,
}
