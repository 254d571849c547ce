"""Which embedding model a setting names, and its files in Hugging Face's cache."""

import os
from pathlib import Path

DEFAULT = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_BYTES = 219_000_000
DEFAULT_CLOSE_COSINE = 0.68
"""Under the default model, texts on one subject are at least so alike, and few others are."""
NONE = "none"
HUB_PREFIX = "hf:"
REQUIRED = ("config.json", "1_Pooling/config.json", "model.safetensors")
TOKENIZERS = ("sentencepiece.bpe.model", "tokenizer.json")
"""A model needs one of these. The first is preferred."""


def chosen(setting: str | None) -> str:
    """The `embed_model` setting, or else its default, which the environment may name."""
    return setting or os.environ.get("CTXCHAT_EMBED_MODEL", "").strip() or HUB_PREFIX + DEFAULT


def repository_for(setting: str | None) -> str | None:
    """`None` unless the `embed_model` setting names a model that runs on this machine."""
    name = chosen(setting)
    return name.removeprefix(HUB_PREFIX) if name.startswith(HUB_PREFIX) else None


def folder_of(repository: str) -> Path | None:
    """`None` until the model is downloaded. This uses no network."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repository, REQUIRED[0])
    except (OSError, ValueError):  # The cache is unreadable, or the hub allows no such name.
        return None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_tokenizer = any((folder / name).exists() for name in TOKENIZERS)
    return folder if has_tokenizer and all((folder / name).exists() for name in REQUIRED) else None
