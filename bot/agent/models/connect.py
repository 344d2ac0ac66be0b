"""Turns a model's settings into a model."""

from functools import partial

from bot.agent.models.client import Client
from bot.agent.models.protocol import Model, ModelError
from bot.agent.models.wire import Wire
from bot.settings.models import ModelSpec
from bot.text.i18n import N_


def connect(spec: ModelSpec, *, context_tokens: int, timeout_seconds: float) -> Model:
    """Cheap: nothing is imported or contacted until the model is first used."""
    return Client(spec, partial(_open_wire, spec, context_tokens, timeout_seconds), timeout_seconds)


def _open_wire(spec: ModelSpec, context_tokens: int, timeout_seconds: float) -> Wire:
    """Blocks for up to seconds while an SDK is imported."""
    if spec.provider == "ollama":
        from bot.agent.models.ollama import OllamaWire

        return OllamaWire(spec, context_tokens)
    if spec.provider == "compat":
        from bot.agent.models.compat import CompatWire

        if not spec.url:
            raise ModelError(
                N_("The model has no address, so set {setting}_URL.", setting=spec.setting)
            )
        return CompatWire(spec, spec.url)
    if not spec.key and not spec.url:
        raise ModelError(
            N_("The model needs an API key, so set {setting}_KEY.", setting=spec.setting)
        )

    from bot.agent.models.hosted import HostedWire

    return HostedWire(spec, timeout_seconds)
