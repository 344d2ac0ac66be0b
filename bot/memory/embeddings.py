"""The models that search uses: one that embeds texts, and one that ranks the best hits again."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bot.memory.local_model import OFF, LocalModel

AUTO = "auto"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Embedder(LocalModel[str, bytes]):
    """Its name is stored beside each vector, so that a change of model shows."""

    def _open(self) -> Callable[[str], bytes]:
        from bot.memory import model_loading

        load = model_loading.bert_embedder if self.name == MULTILINGUAL else model_loading.embedder
        embed = load(self.name, self._cache)
        embed("A trial.")
        return embed


class Reranker(LocalModel[tuple[str, str], tuple[float, int]]):
    """Gives the log of the odds that a passage answers a question, and the tokens that it read."""

    def _open(self) -> Callable[[tuple[str, str]], tuple[float, int]]:
        from bot.memory import model_loading

        score = model_loading.cross_encoder(self.name, self._cache)
        score(("A question?", "A passage."))
        return score


@dataclass(frozen=True)
class SearchModels:
    embedder: Embedder
    reranker: Reranker | None = None


def search_models(embeddings: str, reranker: str, cache: Path) -> tuple[SearchModels, SearchModels]:
    """For people who use English, and for all others. A model that is named serves both."""
    if embeddings.lower() == AUTO:
        english, others = Embedder(DEFAULT_MODEL, cache), Embedder(MULTILINGUAL, cache)
    else:
        english = others = Embedder(embeddings, cache)
    if reranker.lower() != AUTO:
        named = Reranker(reranker, cache)
        return SearchModels(english, named), SearchModels(others, named)
    # Someone who has turned embeddings off, or keeps them in a folder, wants no download.
    is_offline = embeddings.lower() == OFF or embeddings.startswith(("/", ".", "~"))
    usual = None if is_offline else Reranker(RERANKER, cache)
    return SearchModels(english, usual), SearchModels(others)
