"""Data stored by any release opens, whole, in this one. The samples are never changed."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bot.cli.transfer.records import FOR_READING
from storage import migrations, snapshot
from storage.database import Database
from storage.stores import sources
from tests.memory.model import CACHE, real_embedder
from tests.rig import ADA
from tests.setup.support import cli  # noqa: F401

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
THIS_RELEASE = Path(__file__).with_name(PROJECT["version"])
SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/tidings.db"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


def contents(path, columns=None):
    """The columns and the rows of each table. The search index is checked by searching."""
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        columns = columns or {
            table: [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            for (table,) in tables
            if not table.startswith(("memory_index", "sqlite_", "alembic_"))
        }
        rows = {
            table: set(database.execute(f"SELECT [{'], ['.join(names)}] FROM {table}"))
            for table, names in columns.items()
        }
    return columns, rows


def rows_of(tx):
    stored = snapshot.Snapshot(tx)
    return {table: list(stored.rows(table)) for table in stored.tables}


async def open_sample(rig, sample, tmp_path, **settings):
    """With no working copies, as on a machine that was given only the database."""
    home = tmp_path / "old"
    shutil.copytree(sample, home)
    # On a clock that is behind the sample's, its stored waits would be moved.
    for *_, at in contents(home / "tidings.db")[1].get("latest_write", ()):
        rig.clock.now = datetime.fromisoformat(at).replace(tzinfo=UTC)
    await rig.start(TIDINGS_HOME=str(home), TIDINGS_DATABASE_URL=None, **settings)
    rig.fakes["telegram"].open_chat("1")
    return home / "tidings.db"


def test_this_release_has_a_sample():
    assert THIS_RELEASE in SAMPLES


@each_sample
async def test_every_row_of_every_table_survives_the_migrations(rig, sample, tmp_path):
    columns, before = contents(sample / "tidings.db")
    assert [table for table, rows in before.items() if not rows] == []
    assert contents(await open_sample(rig, sample, tmp_path), columns)[1] == before


@each_sample
async def test_every_row_survives_them_on_postgresql_too(postgres, sample, clock, tmp_path):
    file = shutil.copy(sample / "tidings.db", tmp_path)
    with closing(sqlite3.connect(file)) as database:
        [(revision,)] = database.execute("SELECT version_num FROM alembic_version")
    before = {}

    def as_released(tx):
        migrations.migrate(tx.connection(), revision)
        snapshot.copy_from(tx, Path(file))
        before.update(rows_of(tx))

    with postgres.database() as url, closing(Database(url, clock)) as db:
        await db.migrate(first=as_released)
        after = await db.read(rows_of)
    assert before and all(before.values())
    for table, rows in before.items():
        assert [{name: row[name] for name in rows[0]} for row in after[table]] == rows


@each_sample
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_its_backup_is_restored_whole(request, cli, clock, sample, database):  # noqa: F811
    url = f"sqlite:///{cli.home}/tidings.db"
    if database == "postgresql":
        url = cli.env["TIDINGS_DATABASE_URL"] = request.getfixturevalue("postgres_url")

    await cli("restore", sample / "backup.zip", "--force")

    with closing(Database(url, clock)) as db:
        restored = await db.read(rows_of)
    for table, rows in contents(sample / "tidings.db")[1].items():
        assert len(restored[table]) == len(rows), table
    assert (cli.home / "secret.key").read_bytes() == (sample / "secret.key").read_bytes()
    assert "orders honey" in await cli("search", "Marta", "--user", ADA)


@each_sample
async def test_its_export_is_imported_whole(cli, sample):  # noqa: F811
    counts = json.loads((sample / "export/export.json").read_text())["counts"]

    await cli("import", sample / "export")

    again = (await cli.json("export", "again"))["counts"]
    assert again.pop("versions") > counts.pop("versions")
    for kind in counts.keys() - FOR_READING.keys():
        assert again[kind] == counts[kind] > 0, kind
    assert "Ada keeps bees" in (cli.folder / "again/MEMORY.md").read_text()
    assert "Added nothing new" in await cli("import", sample / "export")


@each_sample
async def test_the_product_carries_on_where_it_was(rig, model, sample, tmp_path):
    await open_sample(rig, sample, tmp_path)
    model.script("You have three documents.")
    waiting = "\n".join(message.text for message in await rig.wait(minutes=1))
    for expected in ("Ada keeps bees", "You have three documents.", "The honey fair has moved."):
        assert expected in waiting

    prompt = next(request for request in model.requests if request.tools)
    for expected in ("They talked about hives.", "Café Zürich, 北京路", "Ada keeps bees"):
        assert expected in prompt.text
    assert prompt.messages[-1].role == "tool"

    assert "orders honey" in await rig.ask("/search Marta")
    await rig.news("The locker code is 4711.")
    assert await rig.ask("/search 4711") == "I found nothing."
    source, *_ = await rig.db.read(sources.of_user, (await rig.user()).id)
    assert rig.app.vault.open(source.sealed_settings)["address"].startswith("http://127.0.0.1")
    assert any("feed the bees" in message.text for message in await rig.wait(days=1))
    assert "23:00" in await rig.ask("/quiet")
    await rig.wait(days=6)
    assert any("sum up my week" in request.last for request in model.requests)


@each_sample
async def test_its_vectors_still_find_by_meaning(rig, sample, tmp_path):
    real_embedder()
    await open_sample(rig, sample, tmp_path, TIDINGS_EMBEDDINGS=None)
    (tmp_path / "old/models").symlink_to(CACHE)
    memory, user_id = rig.app.memory, (await rig.user()).id
    assert await memory.embed_pending(64) == 0
    (chunk, _), *_ = await memory.recall(user_id, "singing rehearsal")
    assert "Choir" in chunk.content
