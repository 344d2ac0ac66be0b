import json

import pytest

from bot.sources.files import ingest_paths
from tests.setup.support import write
from tests.sources.samples import calendar, event


def lines(*texts, **more):
    return "\n".join(json.dumps({"id": 1, "text": text, **more}) for text in texts)


@pytest.fixture
def ingest(db, user, tmp_path):
    async def ingest(files):
        write(tmp_path, files)
        return await ingest_paths(db, user, [tmp_path / name for name in files])

    return ingest


async def test_the_first_file_keeps_its_id_and_the_later_is_refused(ingest, seen):
    files = {
        "jan.jsonl": lines("January"),
        "feb.jsonl": lines("February") + "\n" + lines("B", id=2),
    }
    for new in (2, 0):
        report = await ingest(files)
        assert (report.new, report.changed) == (new, 0)
        [told] = map(str, report.failures)
        assert all(words in told for words in (*files, '"source_id"', "one after the other"))
        assert await seen.memory() == {"1": "January", "2": "B"}


async def test_a_later_run_brings_a_new_version_under_any_name(ingest, seen):
    await ingest({"jan.jsonl": lines("January")})
    assert (await ingest({"feb.jsonl": lines("February")})).changed == 1
    assert await seen.memory() == {"1": "February"}


@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": lines("One"), "b.jsonl": lines("One")},
        {"a.jsonl": lines("One", "Two"), "b.jsonl": lines("Two")},
        {"a.jsonl": lines("One"), "b.jsonl": lines("Two", source_id="b")},
        {"a.jsonl": lines("One"), "b.jsonl": lines("Two", source_kind="email")},
        {"in/a.jsonl": lines("One", "Two"), "in/../in/a.jsonl": lines("One", "Two")},
    ],
)
async def test_what_loses_nothing_is_no_clash(ingest, files):
    assert (await ingest(files)).failures == []


async def test_namesakes_are_told_apart_and_the_fix_suits_the_type(db, user, tmp_path):
    write(tmp_path, {f"{name}/c.ics": calendar(event(title=name)) for name in ("old", "new")})
    [failure] = (await ingest_paths(db, user, [tmp_path / "old", tmp_path / "new"])).failures
    assert "new/c.ics" in failure.name and "old/c.ics" in failure.cause
    assert "source_id" not in failure.cause
