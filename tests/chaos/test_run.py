"""The short form of `make chaos`, and proof that its checks can fail."""

from dataclasses import replace

import pytest

from bot.chat.commands.answers import GONE
from tests.chaos.records import Record, problems
from tests.chaos.run import Run
from tests.postgres import on_both

SOUND = Record(
    said=["short-1", "pay-2", "short-3", "wire-6", "wire-7", "wire-8", "file-10", "fetch-11"],
    owed=["confirmed-4", "reminder-4", "alert-5"],
    taps=[(6, "Approve"), (7, "Deny"), (7, "Approve")],
    fresh_starts=1,
    seen=[
        "answer-1-0",
        "↻ answer-1-0",
        "↻ answer-2-0 receipt-2",
        "The model took too long to answer",
        "Reminder set for 09:00: reminder-4",
        "⏰ reminder-4",
        "🔔 alert-5",
        "Starting afresh.",
        *(f"May I run wire?\nnumber:\n{number}" for number in (6, 7, 8)),
        "receipt-6",
        "I will not run it.",
        GONE,
        "copy-11.txt holds enclosure-11",
        "↻ copy-11.txt holds enclosure-11",
        "answer-10-0 answer-11-0 promised-11",
    ],
    payments=[2, 6],
    turns=[
        (["short-1"], True),
        (["pay-2"], True),
        (["short-3"], False),
        (["wire-6", "wire-7", "wire-8"], None),
        (["file-10", "fetch-11"], True),
        ([], True),
    ],
    files_stored=["file-10"],
    watermark=5,
    compacted=[(1, 2), (3, 5)],
)


def without(words):
    return {"seen": [text for text in SOUND.seen if words not in text]}


def also(text):
    return {"seen": [*SOUND.seen, text]}


@on_both
@pytest.mark.timeout(600)
async def test_a_short_fault_run_loses_and_repeats_nothing(tidings):
    outcome = await Run(tidings, seed=1, people_per_channel=2).play(kills=6)

    assert not outcome.problems, outcome
    assert outcome.figures["Results"]["compactions"] and outcome.figures["Results"]["ticks"]
    assert outcome.figures["Results"]["taps"]
    assert outcome.figures["Results"]["files read"] and outcome.figures["Results"]["files sent"]
    for record in outcome.records.values():
        # The same real records fail as soon as they are doctored.
        assert problems(replace(record, seen=record.seen[:1]))
        assert problems(replace(record, seen=record.seen * 2))


@pytest.mark.parametrize(
    ("doctored", "problem"),
    [
        ({"turns": SOUND.turns[:2]}, "lost: short-3 is not in the history"),
        ({"turns": [*SOUND.turns, SOUND.turns[0]]}, "duplicate: short-1 is stored 2 times"),
        (without("answer-1"), "lost: answer-1-0 never came"),
        (without("⏰"), "lost: reminder-4 never came"),
        (without("Reminder set"), "lost: confirmed-4 never came"),
        (without("🔔"), "lost: alert-5 never came"),
        (without("too long"), "lost: told of 0 model failures"),
        (also("answer-1-0"), "duplicate: answer-1-0"),
        (also("↻ ⏰ reminder-4 (late)"), "duplicate: reminder-4"),
        (also("🔔 Digest: alert-5"), "duplicate: alert-5"),
        (also("Starting afresh."), "duplicate: told of 2 fresh starts"),
        (also("answer-9-0"), "stray: answer-9-0"),
        ({"seen": [SOUND.seen[2], *SOUND.seen[:2], *SOUND.seen[3:]]}, "order:"),
        ({"drafts_left": 1}, "duplicate: a draft"),
        ({"payments": [2, 2]}, "repeated: payment 2"),
        ({"payments": []}, "lost: payment 2"),
        ({"payments": [2, 6, 6]}, "repeated: payment 6"),
        ({"payments": [2, 6, 7]}, "unapproved: wire 7"),
        ({"payments": [2, 6, 8]}, "unapproved: wire 8"),
        ({"turns": [*SOUND.turns, ([], True)]}, "repeated: 1 approvals began 2 turns"),
        ({"turns": SOUND.turns[:-1]}, "lost: told of 2 taps that ran nothing out of 3"),
        (without("number:\n8"), "lost: question-8 never came"),
        (also(SOUND.seen[8]), "duplicate: question-6"),
        ({"not_yet_due": ["reminder-4"]}, "stray: reminder-4"),
        (without("answer-10"), "lost: answer-10-0 never came"),
        ({"files_stored": []}, "file-10 is in memory 0 times"),
        ({"files_stored": ["file-10"] * 2}, "file-10 is in memory 2 times"),
        (without("holds"), "lost: enclosure-11 never came"),
        (also("copy-11.txt holds enclosure-11"), "duplicate: enclosure-11"),
        (also("copy-12.txt holds enclosure-12"), "stray: enclosure-12"),
        (also("copy-12.txt holds enclosure-11"), "untrue: copy-12.txt"),
        (also("HEARTBEAT.md: your edit dropped"), "duplicate: told of 1 edits by hand"),
        ({"compacted": [(1, 2), (4, 5)]}, "forgotten:"),
    ],
)
def test_each_kind_of_damage_is_found(doctored, problem):
    assert problems(SOUND) == []
    assert problem in "\n".join(problems(replace(SOUND, **doctored)))
