"""Counting with a model's `tokenizer.json`, and rendering with the chat template beside it."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from ctxchat.core.errors import UsageError
from ctxchat.core.records import PromptMessage
from ctxchat.tokens.framing import UnknownTemplate
from ctxchat.tokens.specials import Specials
from ctxchat.tokens.tokenizer import count_in_blocks
from ctxchat.tokens.vocabulary import steers

_ADVICE = "Set `tokenizer` to a model's tokenizer.json, to its folder or to hf:OWNER/REPO."


class FileTokenizer:
    """Counts exactly up to `ceiling` tokens."""

    def __init__(self, file: Path, ceiling: int) -> None:
        from tokenizers import Tokenizer

        try:
            data = file.read_bytes()
            tokenizer = Tokenizer.from_file(file)
            tokenizer.padding = tokenizer.truncation = None
            self._compiled = tokenizer.compile()
            added = msgspec.json.decode(data, type=_Listed).added_tokens
            self._config = _config_beside(file)
        except OSError as error:
            raise UsageError(f"Cannot read {file}: {error.strerror or error}.", _ADVICE) from None
        except ValueError:
            raise UsageError(f"{file} is not a tokenizer, or is damaged.", _ADVICE) from None
        self.digest = sha256(data + repr(self._config).encode()).hexdigest()
        self.controls = Specials(t.content for t in added if steers(t.content, t.special))
        self._ceiling = ceiling

    def count(self, text: str) -> int:
        return count_in_blocks(text, lambda block, _: len(self._encode(block)), self._ceiling)

    def is_boundary(self, before: str, after: str) -> bool:
        alone = self._encode(before)
        return self._encode(before + after)[: len(alone)] == alone

    def render(self, messages: Sequence[PromptMessage], think: bool) -> str:
        """The prompt as the model's makers would write it. The server may differ."""
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        tokens = {
            name: value.get("content") if isinstance(value, dict) else value or ""
            for name, value in self._config.items()
            if name.endswith("_token")
        }
        try:
            return jinja.from_string(self._config["chat_template"]).render(
                messages=[{"role": m.role, "content": m.content} for m in messages],
                add_generation_prompt=True,
                enable_thinking=think,
                **tokens,
            )
        except Exception:  # A template is a program, and may raise anything.
            why = (
                "the server does not show the model's template, and the tokenizer has no usable one"
            )
            raise UnknownTemplate(why) from None

    def _encode(self, text: str) -> list[int]:
        whole = text.encode(errors="replace").decode()
        return list(self._compiled.encode(whole, add_special_tokens=False).ids)


class _Added(msgspec.Struct):
    content: str
    special: bool = False


class _Listed(msgspec.Struct):
    added_tokens: list[_Added] = []


def _config_beside(file: Path) -> dict[str, Any]:
    config, template = map(file.with_name, ("tokenizer_config.json", "chat_template.jinja"))
    found = msgspec.json.decode(config.read_bytes(), type=dict[str, Any]) if config.exists() else {}
    return found | ({"chat_template": template.read_text("utf-8")} if template.exists() else {})
