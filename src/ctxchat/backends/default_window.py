"""The context limit of a request that names none: finding it out, and how a user changes it."""

from collections.abc import Awaitable, Callable

from ctxchat.backends.base import Backend, ListedModel, entry_for, plain_name


class DefaultWindows:
    """Ollama's default for each model. It shows only on a model that such a request loaded."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def shown_by(self, name: str, entry: ListedModel | None) -> int | None:
        """Record the default from `entry`, which such a request loaded. Returns the latest."""
        if entry and entry.window:
            self._seen[plain_name(name)] = entry.window
        return self._seen.get(plain_name(name))

    async def find(
        self, server: Backend, name: str, load: Callable[[], Awaitable[object]]
    ) -> int | None:
        """The model's default. Unless it is loaded with that, `load` sends such a request."""
        entry = entry_for(name, await server.loaded())
        if not (entry and entry.window == self._seen.get(plain_name(name))):
            await load()
            entry = entry_for(name, await server.loaded())
        return self.shown_by(name, entry)


def how_to_set_default(window: int, *, is_ollama: bool, in_modelfile: bool = False) -> str:
    """Advice, without a full stop. A limit `in_modelfile` overrides Ollama's variable."""
    if not is_ollama:
        return (
            f"Start the server with a context limit of {window} (--ctx-size for llama-server, "
            "--max-model-len for vLLM)"
        )
    create = f"`ollama create` with `PARAMETER num_ctx {window}` in the Modelfile"
    if in_modelfile:
        return f"Run {create}"
    return f"Start Ollama with OLLAMA_CONTEXT_LENGTH={window}, or run {create}"
