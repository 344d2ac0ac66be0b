"""How the models behind Chat Completions differ. The fake plays the one in the model's name."""

import re
from itertools import pairwise

from tests.fakes.model_types import Fail, Rejected

SKIP_SIGNATURE = "skip_thought_signature_validator"


class Vendor:
    bad_key = Fail(401, "Incorrect API key provided: {key}.", code="invalid_api_key")

    def call_id(self, name, number):
        return f"call_{number}"

    def check(self, body):
        pass

    def dress(self, answer, thinking):
        """Put the thinking into an answer in OpenAI's shape."""
        if thinking:
            _message(answer)["reasoning"] = thinking


class Gemini(Vendor):
    bad_key = Fail(400, "API key not valid. Please pass a valid API key.")

    def check(self, body):
        if body.get("reasoning_effort") == "none":
            raise Rejected("Reasoning effort 'none' is not supported for this model.")
        for entry in _calling(_current_turn(body)):
            signed = entry["tool_calls"][0].get("extra_content", {}).get("google", {})
            sealed = (detail.get("data") for detail in entry.get("reasoning_details", ()))
            if not {signed.get("thought_signature"), *sealed} & {"signed", SKIP_SIGNATURE}:
                raise Rejected(
                    "Function call is missing a thought_signature in functionCall parts. This is "
                    "required for tools to work correctly."
                )

    def dress(self, answer, thinking):
        message = _message(answer)
        answer["usage"]["total_tokens"] += len(thinking or "") // 4
        if calls := message.get("tool_calls"):
            if _is_routed(answer):
                sealed = {"type": "reasoning.encrypted", "data": "signed", "id": calls[0]["id"]}
                message["reasoning_details"] = [sealed]
            else:
                calls[0]["extra_content"] = {"google": {"thought_signature": "signed"}}


class DeepSeek(Vendor):
    complaint = "The `reasoning_content` in the thinking mode must be passed back to the API."

    def check(self, body):
        for entry in _calling(body["messages"]):
            details = (detail.get("text") for detail in entry.get("reasoning_details", ()))
            if not (entry.get("reasoning_content") or any(details)):
                raise Rejected(self.complaint)

    def dress(self, answer, thinking):
        thinking = thinking or "Let me think."
        if _is_routed(answer):
            details = [{"type": "reasoning.text", "text": thinking, "index": 0}]
            _message(answer).update(reasoning=thinking, reasoning_details=details)
        else:
            _message(answer)["reasoning_content"] = thinking


class Kimi(DeepSeek):
    complaint = (
        "thinking is enabled but reasoning_content is missing in assistant tool call message"
    )

    def call_id(self, name, number):
        return f"functions.{name}:0"


class Mistral(Vendor):
    def call_id(self, name, number):
        return f"m{number:08d}"

    def check(self, body):
        if ("tool", "user") in pairwise(entry["role"] for entry in body["messages"]):
            raise Rejected("Unexpected role 'user' after role 'tool'")
        for entry in body["messages"]:
            if "reasoning_content" in entry:
                raise Rejected("Extra inputs are not permitted", status=422)
            for call in entry.get("tool_calls", ()):
                if not re.fullmatch("[A-Za-z0-9]{9}", call["id"]):
                    raise Rejected(
                        f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length "
                        "of 9."
                    )


VENDORS = {"gemini": Gemini(), "deepseek": DeepSeek(), "kimi": Kimi(), "mistral": Mistral()}


def vendor_of(model):
    return next((vendor for word, vendor in VENDORS.items() if word in model), Vendor())


def _is_routed(answer):
    """OpenRouter's names start with their maker's."""
    return "/" in answer["model"]


def _message(answer):
    return answer["choices"][0]["message"]


def _calling(messages):
    return [entry for entry in messages if entry.get("tool_calls")]


def _current_turn(body):
    asked = max(n for n, entry in enumerate(body["messages"]) if entry["role"] == "user")
    return body["messages"][asked:]
