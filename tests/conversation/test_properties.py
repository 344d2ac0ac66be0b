"""Seeded random histories, first through the pure functions and then through the whole app."""

import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.agent.models.messages import ToolCall, ToolResult, UserMessage
from bot.agent.rounds import Round, State, Step
from bot.agent.token_budget import message_tokens, squeeze
from bot.conversation.rebuild import rebuild
from bot.conversation.trim import turns_to_drop
from storage.stores import compactions, history
from storage.stores.history import HistoryRow, Kind
from tests.conversation.support import assert_every_row_is_covered_once, edits, meet, stored
from tests.fakes.model import Call, Fail, Say

START = datetime(2026, 12, 7, tzinfo=UTC)


def words(rng):
    return rng.choice(["word ", "词语", "é"]) * rng.choice([1, 3, 10, 60, 900])


def random_rows(rng):
    rows = []
    for _ in range(rng.randint(1, 25)):
        turn = len(rows) + 1
        kinds = [Kind.USER] * rng.choice([1, 1, 1, 2, 50]) + [Kind.REPLY] * (rng.random() < 0.9)
        for kind in rng.choices([kinds, [Kind.ALERT], [Kind.NOTE]], [8, 1, 1])[0]:
            seq, count = len(rows) + 1, rng.choice([0, 0, 1, 2, 20]) * (kind == Kind.REPLY)
            rounds = [random_round(rng, f"{seq}_{n}").dump() for n in range(count)]
            at = START + timedelta(minutes=20 * seq)
            fields = {"kind": kind, "text": words(rng), "rounds": rounds, "created_at": at}
            rows.append(HistoryRow(user_id=1, seq=seq, turn=turn, **fields))
    return rows


def random_round(rng, label):
    arguments = json.dumps({"text": words(rng)})
    calls = [ToolCall(f"{label}_{n}", "tool", arguments) for n in range(rng.randint(1, 4))]
    return Round("", [Step(call, State.DONE, words(rng), rng.random() < 0.5) for call in calls])


def assert_paired(messages):
    waiting = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call.id == waiting.pop(0)
        else:
            assert not waiting
            calls = getattr(message, "calls", ())
            assert all(isinstance(json.loads(call.arguments), dict) for call in calls)
            waiting = [call.id for call in calls]
    assert not waiting


@pytest.mark.parametrize("seed", range(20))
def test_any_budget_keeps_whole_turns_paired_calls_and_the_last_words(seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    turns = rebuild(rows, ZoneInfo("Asia/Tokyo"))
    for budget in [800, *(rng.randint(800, 40_000) for _ in range(12))]:
        count = turns_to_drop(turns, budget)
        dropped, kept = (
            [row for turn in part for row in turn.rows] for part in (turns[:count], turns[count:])
        )
        messages = [message for turn in turns[count:] for message in turn.messages]
        fitted = squeeze([*messages, UserMessage("and so?")], budget)

        assert kept
        assert dropped + kept == rows
        assert not {row.turn for row in dropped} & {row.turn for row in kept}
        assert_paired(fitted)
        assert message_tokens(fitted) <= budget
        assert fitted[-1].text.endswith("and so?")


class Erratic:
    """Calls tools now and then as the assistant, and fails often as the compactor."""

    def __init__(self, rng):
        self.rng = rng
        self.compactor_fails = True

    def __call__(self, request):
        rng = self.rng
        if request.schema:
            good = edits("They talked at length. " * rng.randint(1, 20), [f"Fact {rng.random()}"])
            bad = ["Noted!", "", Say(json.dumps(good), cut_off=True), Fail(400), {"summary": {}}]
            return rng.choice(bad) if self.compactor_fails and rng.random() < 0.5 else good
        if rng.random() < 0.04:
            paths = rng.sample(["short.txt", "long.txt", "missing.txt"], rng.randint(1, 3))
            return [Call("file_read", {"path": path}) for path in paths]
        return "Fine. " * rng.choice([1, 20, 60])


@pytest.mark.parametrize(
    ("provider", "window", "turns", "wordy"),
    [("compat", 4096, 2000, 0.02), ("ollama", 4096, 40, 0.7), ("compat", 36_096, 100, 0.9)],
)
@pytest.mark.timeout(600)
async def test_a_long_life_loses_no_row_and_overflows_no_window(
    rig, model, provider, window, turns, wordy
):
    rng = random.Random(turns)
    model.window, model.lists_window, model.default = window, True, Erratic(rng)
    await rig.start(**model.env(provider), TIDINGS_MODEL_PRICE="0,0")
    folder = await meet(rig)
    (folder / "short.txt").write_text("A line.")
    (folder / "long.txt").write_text("A line of a file.\n" * 400)

    for turn in range(1, turns + 1):
        await rig.receive(f"m{turn}." + (words(rng) * 5 if rng.random() < wordy else ""))
        await rig.turns.queue.run_until_idle()
        if turn % 20 == 0:
            last = model.requests[-1].text
            model.requests.clear()
            watermark = (await stored(rig, history.conversation)).watermark
            above = await rig.db.read(history.rows, (await rig.user()).id, after=watermark)
            assert all(r.text.partition(".")[0] in last for r in above if r.kind == Kind.USER)
            rig.clock.advance(hours=1)
            await rig.app.compactor.queue.run_until_idle()
        if turn % (turns // 5) == 0:
            await rig.start()
            await assert_every_row_is_covered_once(rig)

    assert model.rejected == []
    assert len(await stored(rig, history.rows)) == 2 * turns
    model.default.compactor_fails = False
    rig.clock.advance(days=1)
    await rig.app.compactor.queue.run_until_idle()
    done = await stored(rig, compactions.of_user)
    assert done
    assert all(one.finished_at for one in done)
    assert len(await stored(rig, compactions.summaries)) < 15
    await assert_every_row_is_covered_once(rig)
