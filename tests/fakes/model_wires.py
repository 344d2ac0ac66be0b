"""The wires of the fake model. Each reads a request and words an answer or an error."""

import hashlib
import json
import math
import re
from itertools import pairwise

from tests.fakes import model_rules as rules
from tests.fakes.model_types import Rejected, SeenMessage, SeenRequest, seen_call
from tests.fakes.model_vendors import vendor_of


def text_of(content):
    if isinstance(content, list):
        return "\n\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def object_of(call):
    """Wires that carry arguments as an object can only send broken ones as a string."""
    return seen_call(call.name, call.json, call.id).arguments


class ChatCompletions:
    unanswered = (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to "
        "each 'tool_call_id'. The following tool_call_ids did not have response messages: {}"
    )
    orphan = (
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message "
        "with 'tool_calls'."
    )
    overflow = (
        "This model's maximum context length is {window} tokens. However, your messages resulted "
        "in {tokens} tokens. Please reduce the length of the messages."
    )

    def read(self, body):
        system, messages = [], []
        for entry in body["messages"]:
            text = text_of(entry.get("content"))
            if entry["role"] in ("system", "developer"):
                system.append(text)
                continue
            calls = [self.read_call(call) for call in entry.get("tool_calls") or ()]
            messages.append(SeenMessage(entry["role"], text, calls, entry.get("tool_call_id")))
        tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
        return SeenRequest("\n\n".join(system), messages, tools, self.read_schema(body), body)

    def read_call(self, call):
        return seen_call(call["function"]["name"], call["function"]["arguments"], call.get("id"))

    def read_schema(self, body):
        return body.get("response_format", {}).get("json_schema", {}).get("schema")

    def check(self, request):
        """As the chat templates of Gemma and Mistral do."""
        roles = ["assistant", *(message.role for message in request.messages)]
        if any(first == second != "tool" for first, second in pairwise(roles)):
            raise Rejected("Conversation roles must alternate user/assistant/user/assistant/...")
        vendor_of(request.model).check(request.body)

    def answer(self, say, request):
        message = {"role": "assistant", "content": say.text or None}
        if say.calls:
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.json}}
                for c in say.calls
            ]
        finish = "length" if say.cut_off else "tool_calls" if say.calls else "stop"
        answer = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1_796_634_000,
            "model": request.model,
            "provider": "Fake",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": say.input_tokens,
                "completion_tokens": say.output_tokens,
                "total_tokens": say.input_tokens + say.output_tokens,
                "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
                **({} if say.cost is None else {"cost": say.cost}),
            },
        }
        vendor_of(request.model).dress(answer, say.thinking)
        return answer

    def error(self, fail):
        kind = "invalid_request_error" if fail.status < 500 else "server_error"
        return {"error": {"message": fail.message, "type": kind, "param": None, "code": fail.code}}


class Ollama(ChatCompletions):
    overflow = "the input length exceeds the context length"

    def read_schema(self, body):
        return body.get("format")

    def check(self, request):
        if "stream" not in request.body:
            raise Rejected("say whether to stream, which Ollama does unless told not to")
        for entry in request.body["messages"]:
            for call in entry.get("tool_calls") or ():
                if not isinstance(call["function"]["arguments"], dict):
                    raise Rejected("Value looks like object, but can't find closing '}' symbol")

    def answer(self, say, request):
        message = {"role": "assistant", "content": say.text}
        if say.thinking:
            message["thinking"] = say.thinking
        if say.calls:
            message["tool_calls"] = [
                {"id": call.id, "function": {"name": call.name, "arguments": object_of(call)}}
                for call in say.calls
            ]
        choices = [{"token": token, "logprob": math.log(p)} for token, p in say.odds.items()]
        asked = request.body.get("logprobs") and request.body.get("top_logprobs")
        return {
            **({"logprobs": [choices[0] | {"top_logprobs": choices}]} if asked and choices else {}),
            "model": request.model,
            "message": message,
            "done": True,
            "done_reason": "length" if say.cut_off else "stop",
            "prompt_eval_count": say.input_tokens,
            "eval_count": say.output_tokens,
        }

    def error(self, fail):
        return {"error": fail.message}


class Transcriptions:
    error = ChatCompletions.error

    def answer(self, say, request):
        return {"text": say.text}


class Responses:
    unanswered = "No tool output found for function call {}."
    orphan = "No tool call found for function call output with call_id {}."
    overflow = (
        "Your input exceeds the context window of this model. Please adjust your input and try "
        "again."
    )
    error = ChatCompletions.error

    def read(self, body):
        system, messages = [body["instructions"]] if body.get("instructions") else [], []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call":
                if not messages or messages[-1].role != "assistant":
                    messages.append(SeenMessage("assistant", ""))
                messages[-1].calls.append(
                    seen_call(item["name"], item["arguments"], item["call_id"])
                )
            elif kind == "function_call_output":
                messages.append(SeenMessage("tool", text_of(item["output"]), [], item["call_id"]))
            elif kind == "message" and item["role"] in ("system", "developer"):
                system.append(text_of(item["content"]))
            elif kind == "message":
                messages.append(SeenMessage(item["role"], text_of(item["content"])))
        tools = [tool["name"] for tool in body.get("tools") or ()]
        schema = body.get("text", {}).get("format", {}).get("schema")
        return SeenRequest("\n\n".join(system), messages, tools, schema, body)

    def check(self, request):
        for tool in request.body.get("tools") or ():
            rules.check_openai_tool(tool["parameters"])
        if request.schema:
            rules.check_openai_output(request.body["text"]["format"])
        for item in request.body["input"]:
            if item.get("content") == [] and item.get("role"):
                raise Rejected("Invalid 'content': empty array.")
            unstored = item.get("type") == "reasoning" and request.body.get("store") is False
            if unstored and not item.get("encrypted_content"):
                raise Rejected("Items are not persisted when `store` is set to false.", status=404)

    def answer(self, say, request):
        output = []
        if say.thinking:
            sealed = f"sealed:{say.thinking}"
            output.append(
                {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed}
            )
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            message = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
            output.append({**message, "status": "completed"})
        for call in say.calls:
            ids = {"id": f"fc_{call.id}", "call_id": call.id}
            output.append(
                {"type": "function_call", **ids, "name": call.name, "arguments": call.json}
            )
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1_796_634_000,
            "model": request.model,
            "status": "incomplete" if say.cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut_off else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": say.input_tokens,
                "input_tokens_details": {"cached_tokens": say.cached_tokens},
                "output_tokens": say.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": say.input_tokens + say.output_tokens,
            },
        }


class Anthropic:
    unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after: {}."
    orphan = "unexpected `tool_use_id` found in `tool_result` blocks: {}."
    overflow = "prompt is too long: {tokens} tokens > {window} maximum"

    def read(self, body):
        messages = []
        for entry in body["messages"]:
            calls, results = [], []
            for block in self.blocks(entry):
                if block["type"] == "tool_use":
                    calls.append(seen_call(block["name"], block["input"], block["id"]))
                elif block["type"] == "tool_result":
                    text = text_of(block.get("content"))
                    results.append(SeenMessage("tool", text, [], block["tool_use_id"]))
            messages += results
            if (text := text_of(entry["content"])) or not results:
                messages.append(SeenMessage(entry["role"], text, calls))
        tools = [tool["name"] for tool in body.get("tools") or ()]
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        return SeenRequest(text_of(body.get("system")), messages, tools, schema, body)

    def blocks(self, entry):
        content = entry["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def check(self, request):
        for tool in request.body.get("tools") or ():
            rules.check_anthropic_tool(tool["input_schema"])
        rules.check_anthropic_output(request.schema)
        if json.dumps(request.body).count('"cache_control":') > 4:
            raise Rejected("A maximum of 4 blocks with cache_control may be provided.")
        blocks = [block for entry in request.body["messages"] for block in self.blocks(entry)]
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if len(ids) != len(set(ids)):
            raise Rejected("`tool_use` ids must be unique")
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", call_id) for call_id in ids):
            raise Rejected("tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
        for block in blocks:
            if block["type"] == "text" and not block["text"].strip():
                raise Rejected("messages: text content blocks must contain non-whitespace text")
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                raise Rejected("tool_use.input: Input should be a valid dictionary")
        self.check_thinking(request.body)

    def check_thinking(self, body):
        thinking = body.get("thinking", {})
        if thinking.get("budget_tokens", 0) >= body["max_tokens"]:
            raise Rejected("`max_tokens` must be greater than `thinking.budget_tokens`.")
        drops = thinking.get("block_binding", {}).get("prefix_mismatch_behavior") == "drop_block"
        for position, entry in enumerate(body["messages"]):
            for block in (block for block in self.blocks(entry) if block["type"] == "thinking"):
                signed, _, prefix = block["signature"].rpartition("@")
                if signed != f"signed:{block['thinking']}":
                    raise Rejected("Invalid `signature` in `thinking` block")
                if prefix != self.prefix(body, position) and not drops:
                    raise Rejected(
                        "Invalid `signature` in `thinking` block. The block is bound to a "
                        "different conversation."
                    )

    def prefix(self, body, messages):
        """A digest of all that stands before a message, wherever its cache marks are."""
        before = json.dumps([body.get("system"), body.get("tools"), body["messages"][:messages]])
        unmarked = re.sub(r', "cache_control": \{.*?\}', "", before)
        return hashlib.sha256(unmarked.encode()).hexdigest()[:8]

    def answer(self, say, request):
        content = []
        if say.thinking:
            signature = f"signed:{say.thinking}@{self.prefix(request.body, None)}"
            content.append({"type": "thinking", "thinking": say.thinking, "signature": signature})
        if say.text:
            content.append({"type": "text", "text": say.text})
        content += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": object_of(call)}
            for call in say.calls
        ]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": say.input_tokens - say.cached_tokens,
                "cache_read_input_tokens": say.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": say.output_tokens,
            },
        }

    def error(self, fail):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(fail.status, "invalid_request_error" if fail.status < 500 else "api_error")
        details = {"details": {"error_code": fail.code}} if fail.code else {}
        return {"type": "error", "error": {"type": kind, "message": fail.message, **details}}
