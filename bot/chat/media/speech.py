"""Turning a recording into text, on this machine or through an OpenAI-style API."""

import asyncio
import logging
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from bot.agent.meter import Meter
from bot.agent.models.protocol import Usage
from bot.agent.models.wire import Overrun, is_remote, token_count, trusted_charge
from bot.agent.work import Work
from bot.chat.media import whisper
from bot.chat.media.whisper import SETTING
from bot.settings.models import ModelSpec, TranscriptionSpec
from bot.sources.isolation.parser import Parser
from bot.sources.isolation.protocol import Limits
from bot.sources.unreadable import TooHeavy, Unreadable
from bot.text.i18n import N_

log = logging.getLogger(__name__)

WHISPER = Limits(seconds=0, megabytes=0, network=True)
"""For the model, which gets only plain samples. It is downloaded on first use."""

LOCAL_SECONDS = 900
API_SECONDS = 120
PURPOSE = "transcription"
SPOKEN_BYTES_A_SECOND = 15
RECORDED_BYTES_A_SECOND = 2000
"""The size of a voice note at a low bit rate."""

LONGEST_TRANSCRIPT_BYTES = 2**19
API_FAULTS = {
    400: N_(
        "the transcription service refused it, so check its format and {setting}", setting=SETTING
    ),
    401: N_("the transcription service refused access, so check {setting}_KEY", setting=SETTING),
    403: N_("the transcription service refused access, so check {setting}_KEY", setting=SETTING),
    404: N_(
        "the transcription model was not found, so check {setting} and {setting}_URL",
        setting=SETTING,
    ),
    413: N_("it is too large for the transcription service"),
    429: N_("the transcription service is busy or out of credit, so try again later"),
}


class Transcriber:
    def __init__(self, spec: TranscriptionSpec | None, cache: Path, meter: Meter | None) -> None:
        """There is a meter wherever there is a model."""
        self._spec = spec
        self._cache = cache
        self._meter = meter
        self._processor = asyncio.Lock()

    def check(self) -> TranscriptionSpec:
        """Raises `Unreadable` if no recording could be transcribed."""
        if self._spec is None:
            raise Unreadable(N_("{setting} is off, so please write it as text", setting=SETTING))
        if self._spec.url is None and find_spec("faster_whisper") is None:
            raise Unreadable(
                N_(
                    "transcription needs Tidings' voice extra, or an API in {setting}",
                    setting=SETTING,
                )
            )
        return self._spec

    async def transcribe(self, work: Work, data: bytes, filename: str) -> str:
        """Raises `Unreadable` or `Stopped`."""
        spec, meter = self.check(), self._meter
        if spec.url is None:
            text = await self._locally(work.user.id, spec, data)
        elif meter is None:
            raise Unreadable(N_("no model is connected to answer it, so set TIDINGS_MODEL"))
        else:
            billed = ModelSpec("compat", spec.name, spec.url)
            await meter.check(work, PURPOSE, billed)
            try:
                text, usage = await _by_api(spec, data, filename)
            except Overrun:
                await meter.record(work, PURPOSE, billed, Usage(audio_seconds=_longest(data)))
                raise Unreadable(
                    N_(
                        "the transcription service wrote far more than was said, so check "
                        "{setting}",
                        setting=SETTING,
                    )
                ) from None
            await meter.record(work, PURPOSE, billed, usage)
        if not text.strip():
            raise Unreadable(N_("I heard no speech in it"))
        return text.strip()

    async def _locally(self, user_id: int, spec: TranscriptionSpec, data: bytes) -> str:
        samples = await Parser(user_id).run(whisper.decode, data, size=len(data))
        arguments = samples, spec.name, str(self._cache)
        try:
            async with self._processor, asyncio.timeout(LOCAL_SECONDS):
                return await Parser(user_id, WHISPER).run(whisper.transcribe, *arguments)
        except TimeoutError:
            raise Unreadable(
                N_("it took too long, so set {setting} to a smaller one", setting=SETTING)
            ) from None
        except TooHeavy:
            raise Unreadable(N_("Whisper failed, so check {setting}", setting=SETTING)) from None


async def _by_api(spec: TranscriptionSpec, data: bytes, filename: str) -> tuple[str, Usage]:
    import httpx2

    from bot.agent.models.bounds import ENVELOPE_BYTES, bounded

    url = f"{str(spec.url).rstrip('/')}/audio/transcriptions"
    # No transcript is a quarter as long as its recording.
    hooks = bounded(ENVELOPE_BYTES + min(len(data) // 4, LONGEST_TRANSCRIPT_BYTES))
    # The suffix tells the server the format. Telegram's voice notes are Ogg, and have no name.
    suffix = PurePosixPath(filename).suffix.lower()
    name = "recording" + (".ogg" if suffix in ("", ".oga", ".opus") else suffix)
    try:
        client = httpx2.AsyncClient(timeout=None, trust_env=is_remote(url), event_hooks=hooks)
        async with client as http, asyncio.timeout(API_SECONDS):
            answer = await http.post(
                url,
                headers={"Authorization": f"Bearer {spec.key}"} if spec.key else None,
                data={"model": spec.name},
                files={"file": (name, data)},
            )
    except (httpx2.HTTPError, TimeoutError):
        raise Unreadable(
            N_("the transcription service did not answer, so check {setting}_URL", setting=SETTING)
        ) from None
    with suppress(ValueError, LookupError, TypeError):
        if answer.is_success and isinstance(text := answer.json()["text"], str):
            return text, _usage(answer.json().get("usage"), text, data)
    log.warning("transcription.failed status=%d", answer.status_code)
    other = N_(
        "the transcription service failed, so try again or check {setting}_URL", setting=SETTING
    )
    raise Unreadable(API_FAULTS.get(answer.status_code, other))


def _longest(data: bytes) -> float:
    """The most seconds that a recording of this size can last."""
    return 60 + len(data) / RECORDED_BYTES_A_SECOND


def _usage(reported: object, text: str, data: bytes) -> Usage:
    """Some APIs count tokens, some seconds, and some nothing: then the words tell the length."""
    figure = reported.get if isinstance(reported, dict) else {}.get
    spoken = min(max(1, len(text.encode()) / SPOKEN_BYTES_A_SECOND), _longest(data))
    return Usage(
        input_tokens=token_count(figure("input_tokens")),
        output_tokens=token_count(figure("output_tokens")),
        charged_usd=trusted_charge(figure("cost")),
        audio_seconds=token_count(figure("seconds")) or spoken,
    )
