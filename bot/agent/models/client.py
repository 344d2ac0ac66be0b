"""What every provider shares: lazy loading, time-outs, retries and work-arounds."""

import asyncio
import logging
import random
from collections.abc import Callable
from dataclasses import replace

from bot.agent.models import overrun, prompt
from bot.agent.models.failures import Failure, diagnose, overflow
from bot.agent.models.markup import closes_unopened_thinking
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import ModelError, Placeholder, Request, Response, Usage
from bot.agent.models.repair import repair
from bot.agent.models.wire import Overrun, Wire, WireError
from bot.settings.models import ModelSpec
from bot.text.i18n import N_

log = logging.getLogger(__name__)

RETRIES = 2
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60
LONGEST_IMPATIENT_WAIT_SECONDS = 0.5
WINDOW_TIMEOUT_SECONDS = 5
PLACEHOLDERS = {
    Failure.UNSIGNED_CALL: Placeholder.SIGNATURE,
    Failure.LOST_REASONING: Placeholder.REASONING,
}


class Client:
    def __init__(
        self, spec: ModelSpec, open_wire: Callable[[], Wire], timeout_seconds: float
    ) -> None:
        self.spec = spec
        self._open_wire = open_wire
        self._timeout_seconds = timeout_seconds
        self._wire: Wire | None = None
        self._opening = asyncio.Lock()
        self._refusals: set[Failure] = set()
        """Failures that we now avoid. They are learnt, since a gateway may serve any model."""
        self._window: int | None = None
        self._window_asked = False
        self._warned_of_truncation = False
        self._starts_inside_thinking = False

    async def window(self) -> int | None:
        if not self._window_asked:
            try:
                wire = await self._opened()
                async with asyncio.timeout(min(WINDOW_TIMEOUT_SECONDS, self._timeout_seconds)):
                    self._window = await wire.window()
            except (ModelError, WireError):
                return None  # The server may be up next time, and asking again costs little.
            except Exception as error:
                log.info("model.window_unknown model=%s error=%s", self.spec, type(error).__name__)
            self._window_asked = True
        return self._window

    async def parameters(self) -> int | None:
        await self.window()  # One answer holds both.
        return getattr(self._wire, "parameters", None)

    async def complete(self, request: Request, partial: PartialAnswer | None = None) -> Response:
        wire = await self._opened()
        request = prompt.with_reasoning_by(request, self.spec)
        longest = LONGEST_WAIT_SECONDS if request.is_patient else LONGEST_IMPATIENT_WAIT_SECONDS
        retries, stream_refused, thinking_refused = 0, False, False
        while True:
            known = set(self._refusals)  # Another call may learn more while this one waits.
            sent = self._adapt(request, known)
            if partial:
                partial.restart(inside_thinking=self._starts_inside_thinking)
            streamed = None if stream_refused or Failure.NO_STREAM in known else partial
            try:
                response = await self._attempt(wire, sent, streamed)
            except WireError as error:
                failure = diagnose(error, self.spec)
                log.warning(
                    "model.failed model=%s status=%s reason=%s",
                    *(self.spec, error.status, failure.name.lower()),
                )
                if streamed and failure in (Failure.NO_STREAM, Failure.UNREADABLE):
                    stream_refused = True
                    continue
                if failure is Failure.STALE_THINKING and not thinking_refused:
                    # It is signed together with all that stood before it, which a trim changes.
                    request, thinking_refused = prompt.with_reasoning_by(request, None), True
                    continue
                if self._adapt(request, known | {failure}) != sent:
                    self._refusals.add(failure)
                    continue
                wait = _wait(error, retries)
                if not failure.passes or retries == RETRIES or wait > longest:
                    raise self._give_up(failure, error) from None
                retries += 1
                await asyncio.sleep(wait)
            else:
                if stream_refused:
                    self._refusals.add(Failure.NO_STREAM)
                self._warn_if_truncated(sent, response.usage)
                self._starts_inside_thinking = closes_unopened_thinking(response.message.text)
                if response.overran:
                    log.warning("model.overran model=%s", self.spec)
                response = repair(response, request)
                return replace(response, message=replace(response.message, author=self.spec))

    async def close(self) -> None:
        async with self._opening:
            wire, self._wire = self._wire, None
        if wire:
            await wire.close()

    async def _opened(self) -> Wire:
        async with self._opening:
            if self._wire is None:
                try:
                    self._wire = await asyncio.to_thread(self._open_wire)
                except ModelError:
                    raise
                except Exception as error:
                    self._log_unexpected(error)
                    name = self.spec.setting
                    raise ModelError(
                        N_(
                            "I could not set the model up, so check {setting}, {setting}_URL and "
                            "{setting}_KEY.",
                            setting=name,
                        )
                    ) from None
            return self._wire

    def _adapt(self, request: Request, refusals: set[Failure]) -> Request:
        if not request.tools or Failure.NO_TOOLS in refusals:
            request = prompt.without_tools(request)
        if Failure.NO_SCHEMA in refusals:
            request = prompt.with_schema_in_words(request)
        if Failure.ODD_CALL_ID in refusals:
            request = prompt.with_plain_ids(request)
        if Failure.USER_AFTER_TOOL in refusals:
            request = prompt.with_turns_ended(request)
        thinking = request.thinking or self.spec.thinking
        return replace(
            prompt.tidy(request),
            thinking=None if Failure.NO_THINKING in refusals else thinking,
            placeholders=frozenset(PLACEHOLDERS[one] for one in refusals & PLACEHOLDERS.keys()),
        )

    async def _attempt(self, wire: Wire, request: Request, into: PartialAnswer | None) -> Response:
        limit = request.max_output_tokens
        try:
            async with asyncio.timeout(self._timeout_seconds):
                response = await wire.send(request, overrun.guarded(into, limit) if into else None)
            return overrun.within_limit(response, limit)
        except Overrun as stopped:
            return overrun.as_far_as_read(stopped, into or PartialAnswer(), limit)
        except WireError:
            raise
        except TimeoutError:
            # Not retried: the user has waited long enough, and the provider may bill each try.
            log.warning("model.timed_out model=%s seconds=%g", self.spec, self._timeout_seconds)
            raise Failure.TIMED_OUT.error(self.spec) from None
        except Exception as error:
            self._log_unexpected(error)
            raise WireError(200) from None

    def _log_unexpected(self, error: Exception) -> None:
        """Only the type, since a parser's message quotes what it was parsing."""
        log.warning("model.failed model=%s error=%s", self.spec, type(error).__name__)

    def _give_up(self, failure: Failure, error: WireError) -> ModelError:
        if failure is not Failure.OVERFLOW:
            return failure.error(self.spec)
        too_long = overflow(error)
        if too_long.window:
            self._window, self._window_asked = too_long.window, True
        return too_long

    def _warn_if_truncated(self, sent: Request, usage: Usage) -> None:
        if self._warned_of_truncation or not usage.input_tokens:
            return
        # Prose runs to about four characters a token, so eight means that much of it went unread.
        characters = len(sent.system) + sum(len(message.text) for message in sent.messages)
        if characters > 8 * max(usage.input_tokens, 1000):
            self._warned_of_truncation = True
            log.warning(
                "model.truncated %s read only %d tokens of about %d. Raise the server's context "
                "size (for Ollama, set OLLAMA_CONTEXT_LENGTH or use the ollama: provider in %s), "
                "or lower TIDINGS_CONTEXT_TOKENS.",
                *(self.spec, usage.input_tokens, characters // 4, self.spec.setting),
            )


def _wait(error: WireError, retries: int) -> float:
    if error.retry_after is not None:
        return error.retry_after
    return FIRST_WAIT_SECONDS * 3.0**retries * random.uniform(0.75, 1)
