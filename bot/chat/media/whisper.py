"""Transcribing with faster-whisper. Both steps are for a child process."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from typing import Any

from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

SETTING = "TIDINGS_TRANSCRIPTION_MODEL"
NOT_AUDIO = N_("it is damaged, or not a recording")
LONGEST_MINUTES = 15
SAMPLES_A_SECOND = 16_000


def decode(data: bytes) -> bytes:
    """A step of its own, so that it can have the limits that a model would not fit in.

    Gives 16-bit mono samples.
    """
    try:
        return b"".join(_samples(data))
    except (Unreadable, MemoryError):
        raise
    except Exception:
        raise Unreadable(NOT_AUDIO) from None


def transcribe(samples: bytes, name: str, cache: str) -> str:
    import numpy as np

    audio = np.frombuffer(samples, np.int16).astype(np.float32) / 2**15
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


def _samples(data: bytes) -> Iterator[bytes]:
    """The length is counted, since a header may lie, and hours of silence fit in a megabyte."""
    import av

    seconds, resampler = 0.0, av.AudioResampler("s16", "mono", SAMPLES_A_SECOND)
    with av.open(BytesIO(data), "r", metadata_errors="ignore") as recording:
        for frame in chain(recording.decode(audio=0), [None]):  # None empties the resampler.
            if frame is not None:
                seconds, frame.pts = seconds + frame.samples / frame.sample_rate, None
            if round(seconds, 3) > LONGEST_MINUTES * 60:
                raise Unreadable(N_("it is longer than {most} minutes", most=LONGEST_MINUTES))
            for plain in resampler.resample(frame):
                yield bytes(plain.planes[0])[: 2 * plain.samples]


def _load(name: str, cache: str) -> Any:
    from faster_whisper import WhisperModel

    options = {"device": "cpu", "compute_type": "int8", "download_root": cache}
    try:
        return WhisperModel(name, local_files_only=True, **options)
    except Exception:
        return WhisperModel(name, **options)
