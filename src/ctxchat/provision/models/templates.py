"""Chat templates for imported models in which Ollama recognises none.

Without one, Ollama sends the bare text with no roles, and the model never ends its turn.
"""

from dataclasses import dataclass

from ctxchat.backends.base import Backend, ModelManager


@dataclass(frozen=True)
class ChatFormat:
    """An Ollama chat template, and the tokens that end a turn in it."""

    template: str
    stop: tuple[str, ...]


CHATML = ChatFormat(
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n",
    ("<|im_end|>", "<|im_start|>"),
)
# Gemma knows no system role, so a system message becomes a turn of the user's.
GEMMA = ChatFormat(
    "{{ range .Messages }}<start_of_turn>"
    '{{ if eq .Role "assistant" }}model{{ else }}user{{ end }}\n'
    "{{ .Content }}<end_of_turn>\n{{ end }}<start_of_turn>model\n",
    ("<end_of_turn>", "<start_of_turn>"),
)


async def ensure_template(server: Backend, manager: ModelManager, name: str) -> None:
    """Give a model that has no template the one whose tokens are in its vocabulary."""
    if (await server.describe(name)).lacks_template:
        vocabulary = set((await server.vocabulary(name)).get("tokenizer.ggml.tokens") or ())
        if chat := next((c for c in (GEMMA, CHATML) if vocabulary.issuperset(c.stop)), None):
            await manager.set_template(name, chat.template, chat.stop)
