"""Running a BERT model from its publisher's safetensors file, without PyTorch's gigabytes.

Its layers become an ONNX graph with 8-bit weights. The vocabulary, which is most of a multilingual
model, stays on disk and is read a row at a time.
"""

import json
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer

Floats = NDArray[np.float32]

FILES = ["model.safetensors", "config.json", "tokenizer.json"]
FUSED = "com.microsoft"
LARGEST_WEIGHT = 63
"""Seven bits: with eight, the sums overflow on processors that have only AVX2."""


class Bert:
    def __init__(self, folder: Path, most_tokens: int) -> None:
        weights, config, tokenizer = (folder / name for name in FILES)
        self._config = json.loads(config.read_text())
        if (self._config["model_type"], self._config["hidden_act"]) != ("bert", "gelu"):
            raise ValueError("it is not a BERT model")
        self._file = cast(Any, safe_open(weights, "numpy"))
        self._names = {name.removeprefix("bert."): name for name in self._file.keys()}  # noqa: SIM118
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(most_tokens)
        self._tokenizer.no_padding()
        self._words = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        self._places = self.weight("embeddings.position_embeddings.weight")
        self._types = self.weight("embeddings.token_type_embeddings.weight")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_Graph(self, self._config).built(), options)

    def weight(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self._names[name]), np.float32)

    def read(self, text: str, second: str | None = None) -> Floats:
        """A vector for each token."""
        tokens = self._tokenizer.encode(text, second)
        words = np.concatenate([self._words[one : one + 1] for one in tokens.ids])
        embedded = words + self._places[: len(words)] + self._types[tokens.type_ids]
        vectors: Floats = self._session.run(None, {"embedded": embedded[None]})[0][0]
        return vectors


class _Graph:
    def __init__(self, bert: Bert, config: dict[str, Any]) -> None:
        self._weight, self._config = bert.weight, config
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def built(self) -> bytes:
        state = self._normed("embedded", "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            state = self._layer(state, f"encoder.layer.{number}")
        shape = 1, "tokens", self._config["hidden_size"]
        given, made = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name in ("embedded", state)
        )
        graph = helper.make_graph(self._nodes, "bert", [given], [made], self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        return bytes(model.SerializeToString())

    def _layer(self, state: str, name: str) -> str:
        parts = (
            self._dense(state, f"{name}.attention.self.{p}") for p in ("query", "key", "value")
        )
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *parts, domain=FUSED, num_heads=heads)
        state = self._added(state, attended, f"{name}.attention.output")
        widened = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"))
        return self._added(state, widened, f"{name}.output")

    def _added(self, state: str, change: str, name: str) -> str:
        return self._normed(self._node("Add", state, self._dense(change, f"{name}.dense")), name)

    def _normed(self, state: str, name: str) -> str:
        terms = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        epsilon = self._config["layer_norm_eps"]
        return self._node("LayerNormalization", state, *terms, epsilon=epsilon)

    def _dense(self, state: str, name: str) -> str:
        weight, bias = self._weight(f"{name}.weight").T, self._weight(f"{name}.bias")
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-9) / LARGEST_WEIGHT
        terms = np.rint(weight / scale).astype(np.int8), scale, np.zeros(len(scale), np.int8), bias
        return self._node("DynamicQuantizeMatMul", state, *terms, domain=FUSED)

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Gives the name of its output."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"step {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant {len(self._constants)}"))
        return self._constants[-1].name
