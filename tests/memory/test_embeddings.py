import shutil

import pytest

from bot.memory import forgetting, search
from bot.memory.embeddings import MULTILINGUAL, RERANKER, Embedder, SearchModels, search_models
from bot.memory.search import Memory
from bot.text.phrase import Phrase
from storage.stores import users
from tests.memory.model import CACHE, real_embedder, real_reranker
from tests.memory.support import refs, store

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


async def test_the_cross_encoder_prefers_the_answer_to_the_same_words(db, ada, embedder):
    reranker, question = real_reranker(), "How many people live in Berlin?"
    answer = "Berlin has a population of about 3.5 million."
    # PyTorch gives this score, with the model's full weights.
    [(score, _tokens)] = await reranker.run([(question, answer)])
    assert score == pytest.approx(8.8, abs=0.4)
    await store(db, ada, "answer", "Berlin is home to 3.5 million people.", "note", "a")
    await store(db, ada, "echo", "People in Berlin like live music.", "note", "b")
    assert await best(Memory(db, SearchModels(embedder)), ada, question) == "echo"
    assert await best(Memory(db, SearchModels(embedder, reranker)), ada, question) == "answer"


async def test_each_person_has_the_model_for_their_language(db, ada, bob, embedder):
    def speak(tx, language):
        users.get(tx, ada).language = language

    memory = Memory(db, SearchModels(embedder), SearchModels(real_embedder(MULTILINGUAL)))
    await store(db, bob, "theirs", "A note.")
    assert await memory.embed_pending(10) == 4
    await db.write(ada, speak, "de")
    assert [await memory.embed_pending(10) for _ in range(2)] == [3, 0]
    assert await best(memory, ada, "Was hat der Hund zerkaut?") == "pet"
    assert await best(memory, ada, "新轮胎") == "car"


async def test_unasked_recall_goes_by_meaning_once_the_vectors_are_loaded(db, ada, embedder):
    memory, user = Memory(db, SearchModels(embedder)), await db.read(users.get, ada)
    await memory.embed_pending(10)
    assert await memory.bearing_on(user, "the dog damaged our couch") == []
    await memory.refresh()
    assert refs(await memory.bearing_on(user, "the dog damaged our couch")) == ["pet"]
    assert await memory.bearing_on(user, "write a poem about the sea") == []


def test_only_someone_who_downloads_models_gets_the_reranker(tmp_path):
    english, others = search_models("auto", "auto", tmp_path)
    assert (english.reranker.name, others.reranker) == (RERANKER, None)
    assert others.embedder.name == MULTILINGUAL
    for setting in ("off", "/models/mine"):
        assert search_models(setting, "auto", tmp_path)[0].reranker is None
