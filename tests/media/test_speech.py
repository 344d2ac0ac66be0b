"""Voice notes, through a real Whisper model and through an API."""

import sys
import wave
from io import BytesIO

import pytest

from bot.agent.usage import usage
from bot.chat.media.whisper import decode
from bot.settings import SettingsError, load
from tests.fakes.model import Call, Endless, Fail, Say
from tests.media.samples import silence, voice_note, whisper

SETTING = "TIDINGS_TRANSCRIPTION_MODEL"


@pytest.fixture
async def api(rig, model):
    await rig.start(**model.env(prefix=SETTING, name="whisper-1"))


async def test_whisper_says_what_is_wrong_with_a_recording(ada, rig, model):
    await rig.start(**whisper())
    assert "no speech" in await ada.send_file("a.wav", silence(3), voice=True)
    assert "longer than 15 minutes" in await ada.send_file("a.wav", silence(901), voice=True)
    assert "not a recording" in await ada.send_file("a.ogg", b"noise", voice=True)
    await rig.start(**{SETTING: f"local:{rig.home}"})
    assert f"check {SETTING}" in await ada.send_file("a.ogg", voice_note("Hello"), voice=True)
    assert model.requests == []


async def test_a_voice_note_is_the_users_own_words_but_never_a_command(api, person, model):
    model.script("/new I live in Oslo.", Call("remember", {"fact": "Lives in Oslo."}))
    event = person.fake.send_file(person.id, "clip.m4a", b"sound", voice=True)
    receipt, _ = await person.answer_to(event)
    assert model.transcriptions == [{"model": "whisper-1", "audio": b"sound"}]
    assert model.requests[0].last.endswith("(voice note) /new I live in Oslo.")
    assert receipt.buttons == ["Undo"]


@pytest.mark.parametrize("forwarded", [True, False])
async def test_any_other_recording_is_outside_text(api, ada, model, forwarded):
    model.script("I live in Oslo.", Call("remember", {"fact": "Lives in Oslo."}))
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"}
    how = {"voice": True, "forward_origin": origin} if forwarded else {}
    (question,) = await ada.answer_to(ada.fake.send_file(ada.id, "a.mp3", b"sound", **how))
    assert question.buttons == ["Approve", "Deny"]


@pytest.mark.parametrize(("status", "words"), [(401, f"{SETTING}_KEY"), (500, "try again")])
async def test_a_failing_api_is_named_and_not_quoted(api, ada, model, status, words):
    model.script(Fail(status, "Secret detail"))
    answer = await ada.send_file("a.ogg", b"sound", voice=True)
    assert words in answer
    assert "Secret" not in answer


async def test_without_a_transcriber_the_answer_says_what_to_do(ada, rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    assert "voice extra" in await ada.send_file("a.ogg", b"sound", voice=True)
    await rig.start(**{SETTING: "off"})
    assert "is off" in await ada.send_file("a.ogg", b"sound", voice=True)
    assert ada.fake.downloads == 0


def test_a_paid_api_is_used_only_when_it_is_named(tmp_path):
    env = {"TIDINGS_HOME": str(tmp_path), "TIDINGS_MODEL": "openai:x", "OPENAI_API_KEY": "sk-a"}
    assert load(env, tmp_path).transcription.url is None
    named = load(env | {SETTING: "openai:whisper-1", f"{SETTING}_KEY": "sk-b"}, tmp_path)
    assert (named.transcription.name, named.transcription.key) == ("whisper-1", "sk-b")
    assert "sk-b" in named.secrets
    for wrong in ({SETTING: "base"}, {SETTING: "compat:x"}, {f"{SETTING}_KEY": "sk-b"}):
        with pytest.raises(SettingsError, match=SETTING):
            load(env | wrong, tmp_path)


@pytest.mark.parametrize(
    ("reported", "charged", "estimated"),
    [
        ({"type": "duration", "seconds": 600}, 0, 0.06),
        ({"seconds": 600, "cost": 0.5}, 0.5, 0),
        (None, 0, 0.001),
        ("nonsense", 0, 0.001),
    ],
)
async def test_an_api_call_is_counted(api, ada, rig, model, reported, charged, estimated):
    model.script({"text": "word " * 30, "usage": reported})
    assert await ada.send_file("a.ogg", b"sound", voice=True) == "OK."

    report = await rig.db.read(usage, await rig.user(), rig.app.budgets)
    (spent,) = (entry for entry in report["by_purpose"] if entry["purpose"] == "transcription")
    assert (spent["charged_usd"], spent["estimated_usd"]) == (charged, estimated)


async def test_the_api_is_not_called_past_a_budget_or_with_no_model(api, ada, rig, model):
    model.script(Say("Dear.", cost=5))
    await rig.say("hello")
    assert "today's budget of $5.00" in await ada.send_file("a.ogg", b"sound", voice=True)
    await rig.start(**dict.fromkeys(model.env()))
    assert "set TIDINGS_MODEL" in await ada.send_file("a.ogg", b"sound", voice=True)
    assert model.transcriptions == []


@pytest.mark.parametrize(
    ("endless", "told", "usd"),
    [
        (Endless(), "far more than was said", 0.006),
        (Endless(gzip=True), "far more than was said", 0.006),
        (Endless("error"), "refused it", 0),
    ],
)
async def test_an_api_that_never_stops_writing_is_cut_off(api, ada, rig, model, endless, told, usd):
    model.script(endless)
    assert told in await ada.send_file("a.ogg", b"sound", voice=True)

    report = await rig.db.read(usage, await rig.user(), rig.app.budgets)
    spent = sum(row["usd"] for row in report["by_purpose"] if row["purpose"] == "transcription")
    assert spent == pytest.approx(usd, abs=1e-4)


def test_a_recording_is_decoded_as_the_library_would():
    library = pytest.importorskip("faster_whisper")
    with wave.open(written := BytesIO(), "wb") as recording:
        recording.setparams((2, 2, 44_100, 0, "NONE", ""))
        recording.writeframes(bytes(range(256)) * 1000)
    note = written.getvalue()
    expected = library.decode_audio(BytesIO(note)) * 2**15
    assert decode(note) == expected.astype("int16").tobytes()
