"""How each family of byte-level tokenizers cuts text into words before it merges.

Some families apply several patterns in turn. They are joined into one here, so that the whole count
runs inside tiktoken. A pattern must match every character: tiktoken skips what it does not.
"""

_ENDINGS = r"'(?:[stmd]|re|ve|ll)"
_ANY_CASE_ENDINGS = r"'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_MARKS = r"\p{P}$+<=>^~|"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

# Punctuation is cut out first, so a run of blanks may end at it, and digits go in threes.
_DEFAULT = (
    rf"[{_MARKS}]+| ?\p{{L}}+|[0-9]{{3}}|(?:(?![0-9]{{3}})\p{{N}})+"
    rf"| ?[^\s\p{{L}}\p{{N}}{_MARKS}]+|\s+(?![^\s{_MARKS}])|\s"
)
_GPT2 = rf"{_ENDINGS}| ?\p{{L}}+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s"
# Each digit is cut out first, so a run of blanks may end at one.
_SMOLLM = rf"\p{{N}}|{_ENDINGS}| ?\p{{L}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?![^\s\p{{N}}])|\s"


def _by_word(digits: int, letters: str = r"\p{L}") -> str:
    return (
        rf"{_ANY_CASE_ENDINGS}|{_LEAD}[{letters}]+|\p{{N}}{{1,{digits}}}"
        rf"| ?[^\s{letters}\p{{N}}]+[\r\n]*|{_BLANKS}"
    )


def _by_case(digits: int, ending: str = "") -> str:
    return (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
        rf"|\p{{N}}{{1,{digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_BLANKS}"
    )


_FAMILIES = {
    "default": _DEFAULT,
    "gpt-2 phi-2 mpt olmo jais exaone4": _GPT2,
    "smollm starcoder refact command-r codeshell exaone minerva-7b": _SMOLLM,
    "llama3 llama-v3 llama-bpe falcon3 pixtral lfm2 dbrx smaug-bpe glm4 chatglm-bpe": _by_word(3),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez": _by_word(1),
    "qwen35": _by_word(1, r"\p{L}\p{M}"),
    "tekken": _by_case(1),
    "gpt-4o llama4": _by_case(3, f"(?:{_ANY_CASE_ENDINGS})?"),
}

SPLITS = {name: pattern for names, pattern in _FAMILIES.items() for name in names.split()}
"""By the value of `tokenizer.ggml.pre`."""
