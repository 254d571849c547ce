"""Ollama as a back end."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterable, Mapping, Sequence
from contextlib import aclosing, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxchat.backends.base import Backend, DownloadStep, ListedModel, entry_for
from ctxchat.backends.dialects.answer import Chunk
from ctxchat.backends.dialects.ollama import WIRE, Reader
from ctxchat.backends.dialects.values import count_in, text_in
from ctxchat.backends.errors import BackendError, CutOff, TooOld
from ctxchat.backends.host import Host
from ctxchat.backends.http import OLLAMA, Transport
from ctxchat.backends.ollama.refusals import refusal
from ctxchat.backends.trimming import Trimming
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Json, Request

if TYPE_CHECKING:
    from ctxchat.backends.ollama.client import Client

OLDEST = (0, 12, 6)
LOG_PROBABILITIES = (0, 12, 11)
OMITS_CACHED = (0, 30, 0)
"""This one version leaves cached tokens out of `prompt_eval_count`."""
MLX_IMPORTS = (0, 35)
"""From this version, `create` hands safetensors to MLX and no longer converts them."""
UNLOAD_S = 20.0
_OWN_WINDOW = re.compile(r"^num_ctx +(\d{1,9})$", re.MULTILINE)
_CLOUD_TAG = re.compile(r":([^:/]*-)?cloud\s*$", re.IGNORECASE)
"""From 0.18, a name with such a tag is forwarded without having been pulled."""


class Ollama(Backend):
    wire = WIRE
    can_warm = True
    loads_on_demand = True

    def __init__(self, transport: Transport, version: str, client: "Client") -> None:
        super().__init__(transport, version)
        self.manager = _Manager(client, transport, version)
        self.counts_cached_tokens = _number(version) != OMITS_CACHED
        self.can_score = not (0, 0, 0) < _number(version) < LOG_PROBABILITIES
        self.trimming = Trimming.of(_number(version))
        self._client = client

    @classmethod
    async def open(cls, host: Host, presumed: bool = True, **patience: float) -> "Ollama":
        """Connect. Raises unless the server is an Ollama that can be told not to trim.

        Unless it is `presumed` to be one, a failure to reach it does not speak of Ollama.
        """
        transport = Transport(host, OLLAMA if presumed else "", "/api/version", refusal, **patience)
        try:
            version = (await transport.health()).get("version")
            if not isinstance(version, str):
                raise transport.wrong_server()
            transport.product = OLLAMA
            # A build from source calls itself 0.0.0.
            if any(_number(version)) and _number(version) < OLDEST:
                raise TooOld(
                    f"Ollama {version} at {host.url} is too old: it would trim chats silently.",
                    f"Upgrade to {'.'.join(map(str, OLDEST))} or later, then try again.",
                )
            module = await asyncio.to_thread(import_module, "ctxchat.backends.ollama.client")
        except BaseException:
            await transport.close()
            raise
        return cls(transport, version, module.Client(transport))

    async def models(self) -> list[ListedModel]:
        return [_listed(entry) for entry in (await self._client.list()).models]

    async def loaded(self) -> list[ListedModel]:
        return [_listed(entry) for entry in (await self._client.ps()).models]

    async def describe(self, name: str) -> ModelInfo:
        shown = await self._show(name, verbose=False)
        listed = entry_for(name, await self.models()) or ListedModel(name)
        info, capabilities = shown.get("model_info") or {}, shown.get("capabilities") or ()
        architecture = info.get("general.architecture", "")
        remote = bool(shown.get("remote_host") or _CLOUD_TAG.search(name))
        bare = shown.get("template", "").strip() in ("", "{{ .Prompt }}")
        rendered = remote or "\nRENDERER " in shown.get("modelfile", "")
        own_window = _OWN_WINDOW.search(text_in(shown, "parameters"))
        return ModelInfo(
            name,
            WIRE,
            digest=listed.digest,
            architecture=architecture,
            size=listed.size,
            # Ollama raises a vision model's window to this without notice.
            min_window=2048 if "vision" in capabilities else 0,
            max_window=count_in(info, f"{architecture}.context_length"),
            own_window=int(own_window[1]) if own_window else 0,
            never_trims=text_in(shown.get("details"), "format") == "safetensors",
            attention_window=count_in(info, f"{architecture}.attention.sliding_window"),
            capabilities=frozenset(capabilities),
            system=shown.get("system", ""),
            messages=tuple(
                PromptMessage(m["role"], m["content"]) for m in shown.get("messages") or ()
            ),
            lacks_template=bare and not rendered and "completion" in capabilities,
            jinja_template="{%" in shown.get("template", "") and not rendered,
            remote=remote,
            details={k: v for k, v in info.items() if isinstance(v, str | int | float)},
        )

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        reader = Reader()
        async with aclosing(self._client.send(request.path, request.body)) as lines:
            async for line in lines:
                chunk = reader.feed(line)
                if chunk.text or chunk.thinking or chunk.tool_calls:
                    yield chunk
                if line.get("done"):
                    yield reader.finish()
        if not reader.ending:
            raise CutOff(
                "The reply was cut off: Ollama ended it early, as it does when a model repeats "
                "itself.",
                "Try again.",
            )

    async def render(self, request: Request) -> str | None:
        body = request.probe().as_json() | {"_debug_render_only": True}
        # A version without this debug field streams a reply instead.
        lines = [
            self.transport.streamed_item(x) async for x in self.transport.lines("/api/chat", body)
        ]
        rendered = (lines[-1].get("_debug_info") or {}).get("rendered_template") if lines else None
        return rendered if isinstance(rendered, str) else None

    async def vocabulary(self, name: str) -> Mapping[str, Any]:
        return (await self._show(name, verbose=True)).get("model_info") or {}

    async def embed(self, name: str, texts: Sequence[str]) -> list[list[float]]:
        vectors = (await self._client.embed(name, list(texts))).embeddings
        if len(vectors) != len(texts):
            raise BackendError(f"{name} gave no embeddings.", "Name an embedding model instead.")
        return [list(vector) for vector in vectors]

    async def unload(self, request: Request) -> None:
        body = request.warm_up("").as_json() | {"keep_alive": 0}
        if (await self.transport.call("/api/generate", body)).get("done_reason") == "unload":
            # A model that another client is using stays in memory.
            with suppress(TimeoutError):
                async with asyncio.timeout(UNLOAD_S):
                    while entry_for(request.model, await self.loaded()):
                        await asyncio.sleep(0.05)

    async def _show(self, name: str, *, verbose: bool) -> Json:
        """The raw answer of `/api/show`. The package's lacks `system`, `messages` and more."""
        return await self.transport.call("/api/show", {"model": name, "verbose": verbose})


class _Manager:
    def __init__(self, client: "Client", transport: Transport, version: str) -> None:
        self._client, self._transport, self._version = client, transport, version

    async def pull(self, name: str) -> AsyncGenerator[DownloadStep, None]:
        reports: Any = await self._client.pull(name, stream=True)
        async with aclosing(reports):
            async for each in reports:
                yield DownloadStep(
                    each.status or "",
                    each.digest or "",
                    _figure(each.completed),
                    _figure(each.total),
                )

    async def converts_safetensors(self) -> bool:
        """Import a file that is not there. A server that converts begins to, and then fails."""
        absent, statuses = {"model.safetensors": f"sha256:{'0' * 64}"}, set()
        try:
            async for step in self.create("probe", absent, "q8_0"):
                statuses.add(step.status)
        except BackendError as error:
            if "unsupported quantize type" in error.reason:
                return False
        return "converting model" in statuses or _number(self._version) < MLX_IMPORTS

    async def has_file(self, digest: str) -> bool:
        return await self._transport.exists(f"/api/blobs/{digest}")

    async def upload_file(self, digest: str, content: AsyncIterable[bytes]) -> None:
        """Upload through our transport, since the package's `create_blob` shows no progress."""
        async for _ in self._transport.lines(f"/api/blobs/{digest}", content):
            pass

    async def create(
        self, name: str, files: Mapping[str, str], quantize: str | None
    ) -> AsyncGenerator[DownloadStep, None]:
        reports: Any = await self._client.create(name, quantize, files=dict(files), stream=True)
        async with aclosing(reports):
            async for each in reports:
                yield DownloadStep(each.status or "")

    async def set_template(self, name: str, template: str, stop: Sequence[str]) -> None:
        parameters = {"stop": list(stop)}
        async for _ in await self._client.create(
            name, from_=name, template=template, parameters=parameters, stream=True
        ):
            pass


def _listed(entry: Any) -> ListedModel:
    """The model in an entry of `list` or of `ps`."""
    modified, expires = entry.get("modified_at"), entry.get("expires_at")
    on_gpu = entry.get("size_vram")
    return ListedModel(
        entry.model or entry.name or "",
        _figure(entry.size),
        entry.digest or "",
        (entry.details and entry.details.quantization_level) or "",
        modified.timestamp() if modified else 0,
        window=_figure(entry.get("context_length")),
        size_on_gpu=None if on_gpu is None else _figure(on_gpu),
        expires=expires.timestamp() if expires else 0,
    )


def _figure(value: int | None) -> int:
    """A size or a count from the typed client, or 0 if it is missing or implausible."""
    return int(value) if value and 0 < value < 2**63 else 0


def _number(version: str) -> tuple[int, ...]:
    return tuple(int(part[:9]) for part in re.findall(r"\d+", version)[:3])
