"""Counting without a vocabulary, and correcting a count from the server's."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ctxchat.core.model import ModelInfo
from ctxchat.tokens.specials import Specials

WELL_KNOWN = """
    <bos> <eos> <pad> <start_of_turn> <end_of_turn> <start_of_image> <end_of_image>
    <|turn> <turn|> <|channel> <channel|> <|think|> <|image> <image|> <|image|> <|audio> <audio|>
    <|tool> <tool|> <|tool_call> <tool_call|> <|tool_response> <tool_response|> <|"|>
    <|im_start|> <|im_end|> <|im_sep|> <|endoftext|> <think> </think> <tool_call> </tool_call>
    <|begin_of_text|> <|end_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|> <|eom_id|>
    <|system|> <|user|> <|assistant|> <|end|> <|start|> <|message|> <|channel|> <|return|>
    [INST] [/INST] [SYSTEM_PROMPT] [/SYSTEM_PROMPT]
    <｜User｜> <｜Assistant｜> <｜begin▁of▁sentence｜> <｜end▁of▁sentence｜>
"""

Rates = Mapping[str, float]
"""Tokens for each match of a script's pattern."""

# With no better knowledge, on the high side of what current vocabularies need.
_SCRIPTS = {
    "latin": (r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}", 1.0),
    "digits": (r"[0-9]", 1.0),
    "punctuation": (r"[!-/:-@\[-`{-~]{1,2}", 1.0),
    "blanks": (r"[\x00-\x1f\x7f]| {2,4}| (?=[0-9])", 1.0),
    "accents": (r"[\x80-\u036f]", 0.8),
    "cyrillic": (r"[\u0400-\u052f]", 0.45),
    "other alphabets": (r"[\u0370-\u03ff\u0530-\u07ff]", 0.45),  # Greek, Hebrew, Arabic
    "indic": (r"[\u0800-\u1fff]", 0.7),  # with Thai
    "symbols": (r"[\u2000-\u4dff\ua000-\uffff]", 1.0),  # with kana and Korean
    "chinese": (r"[\u4e00-\u9fff]", 1.0),
    "emoji": (r"[\U00010000-\U0010ffff]", 2.0),
}

SAMPLES = {
    "digits": "7 nights, 2025-11-03, 480, 16:45, 90210, 5550142873",
    "latin": "Thanks, that helps. My sister is visiting next weekend, so could you suggest "
    "something affordable to cook? She prefers vegetables, and I would rather not spend the "
    "whole afternoon in the kitchen.",
    "chinese": "我下周要去杭州出差，想顺便看看灵隐寺，附近有没有安静又便宜的旅馆？"
    "另外，这个程序昨晚一直报错，麻烦你帮我分析一下原因。"
    "外婆说炖排骨要先焯水，再放姜片和黄酒，小火慢慢煮才香。"
    "一般来说，我们可以先了解具体情况，然后根据自己的时间和需要选择合适的方法。",
    "cyrillic": "Спасибо, теперь понятно. Подскажи, что приготовить на ужин, если времени мало?",
}
"""Everyday text, from whose real count a script's rate is worked out."""

# What `calibrated` gives on each family's vocabulary. `bench/estimates.py` prints these.
_FAMILIES: dict[str, Rates] = {
    "gemma": {"latin": 0.86, "chinese": 0.66, "cyrillic": 0.24},
    "qwen": {"latin": 0.86, "chinese": 0.59, "cyrillic": 0.37},
    "llama-?3": {"digits": 0.45, "latin": 0.86, "chinese": 0.77, "cyrillic": 0.3},
    "smollm2": {"latin": 0.86, "chinese": 2.01, "cyrillic": 0.89},
}
_EXCERPT, _EXCERPTS = 2_000, 25

SHORT = 200
"""In a prompt of fewer tokens an error is taken to be the template's, not the text's."""


class Estimator:
    def __init__(self, rates: Rates | None = None) -> None:
        rates = rates or {}
        self.controls = Specials(WELL_KNOWN.split())
        self._rates = [
            (re.compile(pattern), rates.get(script, usual))
            for script, (pattern, usual) in _SCRIPTS.items()
        ]

    def count(self, text: str) -> int:
        if len(text) > _EXCERPT * _EXCERPTS:
            step = len(text) // _EXCERPTS
            sample = "".join(text[at * step : at * step + _EXCERPT] for at in range(_EXCERPTS))
            return self.count(sample) * len(text) // len(sample)
        stretches = self.controls.between(text)
        plain = " ".join(stretches)
        tokens = sum(len(pattern.findall(plain)) * rate for pattern, rate in self._rates)
        return max(math.ceil(tokens) + len(stretches) - 1, bool(text))

    def is_boundary(self, before: str, after: str) -> bool:
        return before[-1:].isalpha() and after.startswith(" ")


def family_rates(model: ModelInfo) -> Rates:
    """The rates that a model's name or architecture suggests. Empty for an unknown family."""
    described = f"{model.name} {model.architecture}".lower()
    return next((rates for name, rates in _FAMILIES.items() if re.search(name, described)), {})


def calibrated(counts: Mapping[str, int]) -> dict[str, float]:
    """The rates under which each script's sample has the given count."""
    rates = {}
    for script, tokens in counts.items():
        sample = SAMPLES[script]
        others = Estimator({script: 0}).count(sample)
        rate = (tokens - others) / len(re.findall(_SCRIPTS[script][0], sample))
        # A server that leaves cached tokens out of its count can give nonsense.
        if 0.2 <= rate <= 4:
            rates[script] = round(rate, 2)
    return rates


@dataclass(frozen=True)
class Correction:
    """Learned from the server's counts: a factor for all text, and an offset for each prompt."""

    scale: float = 1.0
    offset: int = 0

    def scaled(self, tokens: int) -> int:
        return round(tokens * self.scale)

    def after(self, counted: int, actual: int) -> "Correction":
        """Learn from one real count. Only a large error moves the scale, as that recounts all."""
        error = actual - self.scaled(counted) - self.offset
        if counted < SHORT:
            return replace(self, offset=self.offset + error)
        if -0.12 * actual <= error <= 0.04 * actual:
            return self
        # Rounded up, since counting too few is the worse mistake.
        scale = math.ceil((actual - self.offset) / counted * 20) / 20
        return replace(self, scale=min(max(scale, 0.25), 5.0))
