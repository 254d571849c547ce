"""Chat templates for imported models in which Ollama recognises none.

Without one, Ollama sends the bare text with no roles, and the model never ends its turn.
"""

from dataclasses import dataclass

from ctxchat.backends.ollama.client import Json, Ollama


@dataclass(frozen=True)
class ChatFormat:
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


def lacks_template(shown: Json) -> bool:
    """Whether `/api/show` describes a chat model that Ollama has no way to frame turns for."""
    return (
        shown.get("template", "").strip() in ("", "{{ .Prompt }}")
        and "\nRENDERER " not in shown.get("modelfile", "")
        and "completion" in (shown.get("capabilities") or ())
        and not shown.get("remote_host")
    )


async def ensure_template(server: Ollama, name: str) -> None:
    if not lacks_template(await server.show(name)):
        return
    info = (await server.show(name, verbose=True)).get("model_info") or {}
    vocabulary = set(info.get("tokenizer.ggml.tokens") or ())
    if chat := next((c for c in (GEMMA, CHATML) if vocabulary.issuperset(c.stop)), None):
        recipe = {"from": name, "template": chat.template, "parameters": {"stop": chat.stop}}
        async for _ in server.stream("/api/create", {"model": name, **recipe}):
            pass
