"""LM Studio's server, which tells a model's context limit only on a route of its own."""

from dataclasses import replace

from ctxchat.backends.base import same_model
from ctxchat.backends.dialects.completions import LM_STUDIO
from ctxchat.backends.dialects.values import count_in, objects_in, text_in
from ctxchat.backends.errors import BackendError, Unreachable
from ctxchat.backends.openai.plain import PlainServer
from ctxchat.core.model import ModelInfo


class LmStudio(PlainServer):
    wire = LM_STUDIO

    async def describe(self, name: str) -> ModelInfo:
        model = await super().describe(name)
        return replace(model, max_window=model.max_window or await self._loaded_window(model.name))

    async def _loaded_window(self, name: str) -> int | None:
        """The context limit that the model was loaded with. `None` if it is not loaded."""
        try:
            listed = await self.transport.call("/api/v1/models")
        except Unreachable:
            raise
        except BackendError:  # Versions before 0.4 lack the route.
            return None
        for model in objects_in(listed, "models"):
            for instance in objects_in(model, "loaded_instances"):
                if same_model(text_in(instance, "id"), name):
                    return count_in(instance.get("config"), "context_length") or None
        return None
