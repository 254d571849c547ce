"""The forward pass of a BERT or XLM-RoBERTa sentence encoder, in numpy."""

import json
import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ctxchat.embedder.weights import Array, Weights

MAX_TOKENS = 256
"""A text is cut to so many. A passage seldom has more."""
Tokenize = Callable[[str], list[int]]


class Encoder:
    """`folder` is laid out as sentence-transformers saves a model."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] not in ("bert", "xlm-roberta") or config["hidden_act"] != "gelu":
            raise ValueError("it is not a BERT or XLM-RoBERTa model")
        pooling = json.loads((folder / "1_Pooling/config.json").read_bytes())
        self._takes_first_token = pooling.get("pooling_mode_cls_token", False)
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._tokenize = _tokenizer(folder)
        self._weights = Weights(folder / "model.safetensors")
        self._loaded: dict[str, Array] = {}
        first = config["pad_token_id"] + 1 if config["model_type"] == "xlm-roberta" else 0
        positions = self._weights.tensor("embeddings.position_embeddings.weight")[first:]
        self._positions = positions + self._tensor("embeddings.token_type_embeddings.weight")[0]

    def encode(self, texts: Sequence[str]) -> Array:
        """A vector of length 1 for each text. All tokens pass each layer as one matrix."""
        ids = [self._tokenize(text) for text in texts]
        spans = [slice(*span) for span in pairwise(accumulate(map(len, ids), initial=0))]
        tokens = (token for each in ids for token in each)
        x = self._weights.rows("embeddings.word_embeddings.weight", tokens)
        x += np.concatenate([self._positions[: len(each)] for each in ids])
        x = self._normalized(x, "embeddings")
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(x, spans, f"{layer}.attention.self")
            if self._takes_first_token and number == self._layers - 1:
                firsts = [span.start for span in spans]
                x, attended = x[firsts], attended[firsts]
            x = self._added(x, attended, f"{layer}.attention.output")
            inner = _gelu(self._linear(x, f"{layer}.intermediate.dense"))
            x = self._added(x, inner, f"{layer}.output")
        if not self._takes_first_token:
            x = np.stack([x[span].mean(axis=0) for span in spans])
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        return x

    def _attention(self, x: Array, spans: Sequence[slice], name: str) -> Array:
        query, key, value = (
            self._linear(x, f"{name}.{part}").reshape(len(x), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        query /= math.sqrt(query.shape[2])
        result = np.empty_like(value)
        for span in spans:
            scores = query[:, span] @ key[:, span].swapaxes(1, 2)
            scores -= scores.max(axis=2, keepdims=True)
            np.exp(scores, out=scores)
            result[:, span] = scores @ value[:, span] / scores.sum(axis=2, keepdims=True)
        return result.swapaxes(0, 1).reshape(x.shape)

    def _added(self, x: Array, update: Array, name: str) -> Array:
        return self._normalized(x + self._linear(update, f"{name}.dense"), name)

    def _linear(self, x: Array, name: str) -> Array:
        result = x @ self._tensor(f"{name}.weight").T
        result += self._tensor(f"{name}.bias")
        return result

    def _normalized(self, x: Array, name: str) -> Array:
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt((x * x).mean(axis=1, keepdims=True) + self._epsilon)
        x *= self._tensor(f"{name}.LayerNorm.weight")
        x += self._tensor(f"{name}.LayerNorm.bias")
        return x

    def _tensor(self, name: str) -> Array:
        if name not in self._loaded:
            self._loaded[name] = self._weights.tensor(name)
        return self._loaded[name]


def _gelu(x: Array) -> Array:
    """The usual approximation by tanh, since numpy has no erf. It works in place, for speed."""
    gate = x * x
    gate *= 0.035677408
    gate += 0.79788456
    gate *= x
    np.tanh(gate, out=gate)
    gate += 1
    gate *= x
    gate *= 0.5
    return gate


def _tokenizer(folder: Path) -> Tokenize:
    pieces = folder / "sentencepiece.bpe.model"
    if not pieces.exists():
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = tokenizer.truncation = None
        compiled = tokenizer.compile()

        def tokenize(text: str) -> list[int]:
            ids = list(compiled.encode(text).ids)
            return [*ids[:-1][: MAX_TOKENS - 1], ids[-1]]

        return tokenize

    # For a vocabulary of 250,000, this takes a fraction of the memory that `tokenizers` does.
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=pieces.read_bytes())

    def tokenize_pieces(text: str) -> list[int]:
        """XLM-RoBERTa numbers its tokens one higher. 0 opens, 2 ends, and 3 is unknown."""
        ids = processor.encode(text)[: MAX_TOKENS - 2]
        return [0, *(id_ + 1 if id_ else 3 for id_ in ids), 2]

    return tokenize_pieces
