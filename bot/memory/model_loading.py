"""Fetching and opening search's models. Slow to import, so it is imported on first use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray

WEIGHTS = "onnx/model.onnx"
TOKENIZER = ["tokenizer.json", "tokenizer_config.json"]
OPTIONAL = ["config.json", "special_tokens_map.json"]
HUB_TIMEOUT_SECONDS = 5
MOST_TOKENS = 256


def embedder(name: str, cache: Path) -> Callable[[str], bytes]:
    if folder := _local(name):
        _describe(name, WEIGHTS if (folder / WEIGHTS).exists() else "model.onnx")
    else:
        listed = _describe(name, WEIGHTS)
        needed = [listed["model_file"], *listed["additional_files"], *TOKENIZER]
        folder = _fetch(listed["sources"]["hf"], needed, cache)
    model = TextEmbedding(name, cache_dir=str(cache), threads=1, specific_model_path=str(folder))
    return lambda text: _packed(next(iter(model.embed([text]))))


def bert_embedder(name: str, cache: Path) -> Callable[[str], bytes]:
    from bot.memory.bert import FILES, Bert

    bert = Bert(_fetch(name, FILES, cache), MOST_TOKENS)
    return lambda text: _packed(bert.read(text).mean(axis=0))


def cross_encoder(name: str, cache: Path) -> Callable[[tuple[str, str]], tuple[float, int]]:
    from bot.memory.bert import FILES, Bert

    bert = Bert(_local(name) or _fetch(name, FILES, cache), MOST_TOKENS)
    pool, pool_bias = bert.weight("pooler.dense.weight"), bert.weight("pooler.dense.bias")
    (classify,), (bias,) = bert.weight("classifier.weight"), bert.weight("classifier.bias")

    def score(pair: tuple[str, str]) -> tuple[float, int]:
        vectors = bert.read(*pair)
        return float(classify @ np.tanh(pool @ vectors[0] + pool_bias) + bias), len(vectors)

    return score


def _packed(vector: NDArray[Any]) -> bytes:
    """One signed byte for each dimension: a quarter of the size, and it ranks the same."""
    scale = 127 / max(float(np.abs(vector).max()), 1e-9)
    return bytes(np.rint(vector * scale).astype(np.int8))


def _local(name: str) -> Path | None:
    folder = Path(name).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or name.startswith(".")):
        raise FileNotFoundError("there is no such folder")
    return folder if folder.is_dir() else None


def _describe(name: str, weights: str) -> dict[str, Any]:
    """A model that fastembed does not list is taken to be a mean-pooled sentence transformer."""

    def listed() -> dict[str, Any] | None:
        models = TextEmbedding.list_supported_models()
        return next((model for model in models if model["model"].lower() == name.lower()), None)

    if listed() is None:
        TextEmbedding.add_custom_model(
            name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0, model_file=weights
        )
    return listed() or {}


def _fetch(repository: str, needed: Sequence[str], cache: Path) -> Path:
    """Fastembed's own download sleeps between its retries, while someone waits for a search."""

    def snapshot(*, offline: bool) -> Path:
        return Path(
            snapshot_download(
                repository,
                cache_dir=cache,
                allow_patterns=[*needed, *OPTIONAL],
                local_files_only=offline,
            )
        )

    try:
        folder = snapshot(offline=True)
        if all((folder / name).exists() for name in needed):
            return folder
    except LocalEntryNotFoundError:
        pass
    # The download itself is patient with a network that never answers.
    HfApi().model_info(repository, timeout=HUB_TIMEOUT_SECONDS)
    return snapshot(offline=False)
