"""Counting without a vocabulary, and correcting a count from the server's."""

import math
import re
from dataclasses import dataclass, replace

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

# Tokens for each match, on the high side of what current vocabularies need.
_RATES = [
    (r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}", 1.0),
    (r"[0-9]", 1.0),
    (r"[!-/:-@\[-`{-~]{1,2}", 1.0),
    (r"[\x00-\x1f\x7f]| {2,4}| (?=[0-9])", 1.0),
    (r"[\x80-\u036f]", 0.8),
    (r"[\u0370-\u07ff]", 0.45),  # Greek, Cyrillic, Hebrew, Arabic
    (r"[\u0800-\u1fff]", 0.7),  # Indic scripts, Thai
    (r"[\u2000-\uffff]", 1.0),  # symbols, Chinese, Japanese, Korean
    (r"[\U00010000-\U0010ffff]", 2.0),  # emoji
]
_SAMPLE, _SAMPLES = 2_000, 25

SHORT = 200
"""In a prompt of fewer tokens an error is taken to be the template's, not the text's."""


class Estimator:
    def __init__(self) -> None:
        self.controls = Specials(WELL_KNOWN.split())
        self._rates = [(re.compile(pattern), rate) for pattern, rate in _RATES]

    def count(self, text: str) -> int:
        if len(text) > _SAMPLE * _SAMPLES:
            step = len(text) // _SAMPLES
            sample = "".join(text[at * step : at * step + _SAMPLE] for at in range(_SAMPLES))
            return self.count(sample) * len(text) // len(sample)
        stretches = self.controls.between(text)
        plain = " ".join(stretches)
        tokens = sum(len(pattern.findall(plain)) * rate for pattern, rate in self._rates)
        return max(math.ceil(tokens) + len(stretches) - 1, bool(text))

    def is_boundary(self, before: str, after: str) -> bool:
        return before[-1:].isalpha() and after.startswith(" ")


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
