"""Transcribing with faster-whisper. Both steps are for a child process."""

from io import BytesIO
from typing import Any

from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

SETTING = "TIDINGS_TRANSCRIPTION_MODEL"
NOT_AUDIO = N_("it is damaged, or not a recording")
LONGEST_MINUTES = 15
SAMPLES_A_SECOND = 16_000


def check_recording(data: bytes) -> None:
    """A step of its own, so that it can have the limits that a model would not fit in."""
    try:
        is_too_long = _is_too_long(data)
    except Exception:
        raise Unreadable(NOT_AUDIO) from None
    if is_too_long:
        raise Unreadable(N_("it is longer than {most} minutes", most=LONGEST_MINUTES))


def transcribe(data: bytes, name: str, cache: str) -> str:
    from faster_whisper import decode_audio

    audio = decode_audio(BytesIO(data), SAMPLES_A_SECOND)
    try:
        model = _load(name, cache)
    except Exception:
        raise Unreadable(
            N_("Whisper did not load, so check {setting} and the network", setting=SETTING)
        ) from None
    try:
        # Without the filter, Whisper makes up words for silence.
        segments, _ = model.transcribe(audio, vad_filter=True)
        return "".join(segment.text for segment in segments)
    except Exception:
        raise Unreadable(N_("Whisper failed, so check {setting}", setting=SETTING)) from None


def _is_too_long(data: bytes) -> bool:
    """By decoding, since a header may lie, and hours of silence fit in a few megabytes."""
    import av

    seconds = 0.0
    with av.open(BytesIO(data), "r", metadata_errors="ignore") as recording:
        for frame in recording.decode(audio=0):
            seconds += frame.samples / frame.sample_rate
            if seconds > LONGEST_MINUTES * 60:
                return True
    return False


def _load(name: str, cache: str) -> Any:
    from faster_whisper import WhisperModel

    options = {"device": "cpu", "compute_type": "int8", "download_root": cache}
    try:
        return WhisperModel(name, local_files_only=True, **options)
    except Exception:
        return WhisperModel(name, **options)
