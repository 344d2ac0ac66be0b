import shutil

import pytest

from bot.memory import forgetting, search
from bot.memory.embeddings import Embedder, SearchModels
from bot.memory.search import Memory
from bot.text.phrase import Phrase
from tests.memory.model import CACHE, real_embedder
from tests.memory.support import store

NOTES = {"pet": "Our puppy chewed the sofa.", "tax": "The return is due.", "car": "New tyres."}


@pytest.fixture(scope="module")
def embedder():
    return real_embedder()


@pytest.fixture
def model_folder(embedder):
    return next(CACHE.glob("models--Xenova*/snapshots/*"))


@pytest.fixture(autouse=True)
async def notes(db, ada):
    for ref, text in NOTES.items():
        await store(db, ada, ref, text, "note", ref)


async def best(memory, user_id, query):
    return (await memory.recall(user_id, query))[0][0].source_ref


async def test_recall_finds_by_meaning_before_any_job_has_run(db, ada, bob, embedder):
    memory = Memory(db, SearchModels(embedder))
    await store(db, bob, "theirs", "The dog ruined the furniture.")
    assert await best(memory, ada, "dog ruined furniture") == "pet"
    assert embedder.problem is None
    assert [await memory.embed_pending(10) for _ in range(2)] == [1, 0]


async def test_recall_leaves_a_backlog_to_the_job(db, ada, embedder):
    memory = Memory(db, SearchModels(embedder))
    await store(db, ada, "book", "Filler. " * (search.CATCH_UP_CHARACTERS // 7) + "A walrus.")
    assert await best(memory, ada, "walrus") == "book"
    assert await memory.embed_pending(5) == 5


async def test_an_edit_embeds_only_the_chunk_that_changed(db, ada, embedder):
    memory = Memory(db, SearchModels(embedder))
    await store(db, ada, "long", "Filler. " * 300 + "One.")
    await memory.embed_pending(100)
    await store(db, ada, "long", "Filler. " * 300 + "Two.")
    assert await memory.embed_pending(100) == 1


async def test_a_vector_erased_elsewhere_no_longer_answers(db, ada, embedder):
    memory = Memory(db, SearchModels(embedder))
    assert await best(memory, ada, "dog ruined the vehicle's furniture") == "pet"
    await db.write_global(forgetting.erase, ada, Phrase("puppy"))
    assert await best(memory, ada, "dog ruined the vehicle's furniture") == "car"


async def test_another_model_embeds_everything_again(db, ada, embedder, model_folder, tmp_path):
    assert await Memory(db, SearchModels(embedder)).embed_pending(10) == 3
    other = Memory(db, SearchModels(Embedder(str(model_folder), tmp_path)))
    assert await other.embed_pending(10) == 3
    assert await best(other, ada, "dog") == "pet"


async def test_a_missing_model_falls_back_and_is_tried_again(db, ada, model_folder, tmp_path):
    memory = Memory(db, SearchModels(Embedder(str(tmp_path / "model"), tmp_path, retry_seconds=0)))
    assert await best(memory, ada, "tyres") == "car"
    assert "no such folder" in memory.models_for("en").embedder.problem
    assert await memory.embed_pending(10) == 0
    shutil.copytree(model_folder, tmp_path / "model")
    assert await best(memory, ada, "dog") == "pet"
    assert memory.models_for("en").embedder.problem is None


async def test_a_failed_download_is_not_repeated_at_once(db, ada, tmp_path, caplog):
    # The hub's client refuses this name itself, so no request leaves.
    memory = Memory(db, SearchModels(Embedder("not a/model/name", tmp_path)))
    assert [await best(memory, ada, "tyres") for _ in range(3)] == ["car"] * 3
    assert "not a/model/name" in memory.models_for("en").embedder.problem
    assert caplog.text.count("less well") == 1


async def test_off(memory, ada):
    assert await memory.embed_pending(10) == 0
    assert await best(memory, ada, "tyres") == "car"
    assert "off" in memory.models_for("en").embedder.problem
