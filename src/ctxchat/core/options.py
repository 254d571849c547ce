"""The options that servers are known to take, and their types. Others are sent as they are."""

from collections.abc import Mapping
from typing import Any

SAMPLING_OPTIONS: dict[str, Any] = {
    "stop": list[str],
    **dict.fromkeys(("top_k", "repeat_last_n", "mirostat", "min_keep", "min_tokens"), int),
    **dict.fromkeys(("top_p", "min_p", "typical_p", "tfs_z", "top_n_sigma"), float),
    **dict.fromkeys(("repeat_penalty", "presence_penalty", "frequency_penalty"), float),
    **dict.fromkeys(("repetition_penalty", "mirostat_tau", "mirostat_eta"), float),
    **dict.fromkeys(("dynatemp_range", "dynatemp_exponent"), float),
    **dict.fromkeys(("xtc_probability", "xtc_threshold", "dry_multiplier", "dry_base"), float),
    **dict.fromkeys(("dry_allowed_length", "dry_penalty_last_n"), int),
    **dict.fromkeys(("penalize_newline", "ignore_eos"), bool),
    **dict.fromkeys(("samplers", "dry_sequence_breakers", "stop_token_ids", "logit_bias"), Any),
    "grammar": str,
}
"""These shape the reply."""

LOADING_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("num_thread", "num_gpu", "main_gpu", "num_batch"), int),
    **dict.fromkeys(("use_mmap", "use_mlock", "numa", "low_vram"), bool),
}
"""Ollama loads the model again when one of these differs from the call before."""

KNOWN_OPTIONS = {**SAMPLING_OPTIONS, **LOADING_OPTIONS, "num_keep": int}

SETTING_FOR_OPTION = {
    "temperature": "temperature",
    "seed": "seed",
    "num_ctx": "num_ctx",
    **dict.fromkeys(
        ("num_predict", "n_predict", "max_tokens", "max_completion_tokens"), "max_reply"
    ),
}
"""Options that are settings here, since the window, the budget or a summary depends on them."""


def without_sampling(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in SAMPLING_OPTIONS}
