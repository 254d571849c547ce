"""The built-in embedding model's vectors."""

import json
from pathlib import Path

import numpy as np
import pytest

from ctxchat.embedder.encoder import Encoder
from ctxchat.embedder.files import DEFAULT, REQUIRED, folder_of

# From transformers on PyTorch, in float32: the first token's state, at length 1.
REFERENCE = json.loads(Path(__file__).with_name("reference_vectors.json").read_bytes())


def test_vectors_are_those_of_the_reference_implementation(embedder):
    vectors = Encoder(folder_of(DEFAULT)).encode(list(REFERENCE))
    assert (vectors * np.array(list(REFERENCE.values()))).sum(axis=1).min() > 0.9995


def test_a_tokenizer_file_is_read_without_its_padding_and_a_long_text_is_cut(embedder, tmp_path):
    (tmp_path / "1_Pooling").mkdir()
    for name in REQUIRED:
        (tmp_path / name).symlink_to(folder_of(DEFAULT) / name)
    specials = {"cls": ["[CLS]", 0], "sep": ["[SEP]", 2]}
    padding = {"direction": "Right", "pad_id": 1, "pad_type_id": 0, "pad_token": "[PAD]"}
    vocabulary = {"[CLS]": 0, "[PAD]": 1, "[SEP]": 2, "[UNK]": 3, "key": 4}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "padding": padding | {"strategy": {"Fixed": 16}},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", **specials},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    encoder = Encoder(tmp_path)
    assert encoder._tokenize("key shed") == [0, 4, 3, 2]
    longer, longest = encoder.encode(["key " * 600, "key " * 900])
    assert longer @ longest == pytest.approx(1, abs=1e-5)
