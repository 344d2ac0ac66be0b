"""The limits on photos and recordings, through the capped process."""

import struct
import zlib
from io import BytesIO

import pytest

from tests.e2e.process import heard
from tests.fuzz.support import MB
from tests.media.samples import picture, silence


@pytest.fixture
async def send(capped, slack, model):
    """Sends a file, and gives the answer."""

    async def send(name, data, **options):
        count = len(slack.sent("U1"))
        slack.send_file("U1", name, data, **options)
        return (await heard(slack, "U1", "", count + 1)).text

    capped.env |= slack.env | model.env() | {"TIDINGS_ALLOW": "slack:*", "TIDINGS_SEND_RATE": "0"}
    capped.env["TIDINGS_TRANSCRIPTION_MODEL"] = f"local:{capped.folder}"  # It holds no model.
    service = await capped.start()
    slack.say("U1", "Hello")
    await heard(slack, "U1", "OK.")
    yield send
    assert await service.terminate() == 0 and "MemoryError" not in service.log


def png(side, *more_chunks):
    """Clear all over, with four bytes a pixel. It is packed row by row, and never held whole."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 4 * side)) for _ in range(side)) + packer.flush()
    head = b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)
    chunks = head, *more_chunks, (b"IDAT", rows), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*one) for one in chunks)


def flac(rate, seconds):
    """Silence, which takes a few bytes for each block."""
    import av

    with av.open(written := BytesIO(), "w", format="flac") as target:
        stream = target.add_stream("flac", rate=rate, layout="mono")
        frame = av.AudioFrame("s16", "mono", rate * 60)
        frame.sample_rate = rate
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        for minute in range(seconds // 60):
            frame.pts = minute * frame.samples
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))
    return written.getvalue()


async def test_photos(send):
    assert await send("largest.png", png(8000)) == "OK."
    assert await send("palette.gif", picture(0, (8000, 8000), "GIF", "P")) == "OK."
    assert "more than 64 million pixels" in await send("bomb.png", png(12_000))
    vast = picture(0, (1, 1), "GIF", "P").replace(b"\x01\0\x01\0", b"\xff" * 4)
    assert "more than 64 million pixels" in await send("vast.gif", vast)
    text_bomb = b"zTXt", b"note\0\0" + zlib.compress(bytes(100 * MB), 1)
    assert "it is damaged" in await send("notes.png", png(1, *[text_bomb] * 10))


async def test_recordings(send):
    pytest.importorskip("faster_whisper")
    assert "longer than 15 minutes" in await send("hours.flac", flac(8000, 36_000), voice=True)
    assert "longer than 15 minutes" in await send("over.wav", silence(901), voice=True)
    # The longest is decoded whole, and so gets as far as the model.
    assert "Whisper did not load" in await send("longest.flac", flac(96_000, 900), voice=True)
