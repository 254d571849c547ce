"""All of a request but its messages: the model, the window, the options and the tools."""

from ctxchat.backends.ollama.wire import OllamaWire
from ctxchat.backends.openai.wire import PLAIN
from ctxchat.backends.routes.values import as_count, as_list, as_object, as_text, tools_in
from ctxchat.core.options import SAMPLING_OPTIONS
from ctxchat.core.request import Json, Request, WireFormat
from ctxchat.core.settings import THINK_LEVELS

_REPLY_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "n_predict")


def ollama_fields(sent: Json) -> Request:
    options = {k: v for k, v in as_object(sent.get("options")).items() if v is not None}
    window, limit = as_count(options.pop("num_ctx", 0)), as_count(options.pop("num_predict", 0))
    form = sent.get("format")
    think, raw = sent.get("think"), sent.get("raw") and "messages" not in sent
    return Request(
        OllamaWire(shift=sent.get("shift") is not False),
        as_text(sent.get("model")),
        window=window or 0,
        max_reply=limit,
        options=tuple(options.items()),
        think=think if isinstance(think, bool | str) else None,
        format=as_text(form) if form and (form == "json" or isinstance(form, dict)) else None,
        keep_alive=as_text(sent.get("keep_alive")) or None,
        raw_prompt=as_text(sent.get("prompt")) if raw else None,
        tools=tools_in(as_list(sent.get("tools"))),
    )


def v1_fields(sent: Json) -> Request:
    """No route under `/v1` can set the window."""
    given = {"stop": sent.get("stop_sequences")} | sent
    options = {
        name: as_list(value) if name == "stop" else value
        for name, value in given.items()
        if value is not None and (name in SAMPLING_OPTIONS or name in ("temperature", "seed"))
    }
    return Request(
        PLAIN,
        as_text(sent.get("model")),
        max_reply=next(filter(None, (as_count(sent.get(name)) for name in _REPLY_LIMITS)), None),
        options=tuple(options.items()),
        think=_thinking(sent),
        format=_format(sent),
        tools=tools_in([*as_list(sent.get("tools")), *as_list(sent.get("functions"))]),
    )


def wire_like(request: Request, servers: WireFormat) -> WireFormat:
    """The server's wire format with a client's flags, since other flags would reload the model."""
    if not isinstance(servers, OllamaWire):
        return servers
    return request.wire if isinstance(request.wire, OllamaWire) else OllamaWire(shift=True)


def _thinking(sent: Json) -> bool | str | None:
    effort = as_object(sent.get("reasoning")).get("effort") or sent.get("reasoning_effort")
    if effort:
        return str(effort) if effort in THINK_LEVELS else effort != "none"
    if kind := as_object(sent.get("thinking")).get("type"):
        return bool(kind != "disabled")
    switch = as_object(sent.get("chat_template_kwargs")).get("enable_thinking")
    return switch if isinstance(switch, bool) else None


def _format(sent: Json) -> str | None:
    form = as_object(sent.get("response_format") or as_object(sent.get("text")).get("format"))
    if schema := as_object((as_object(form.get("json_schema")) or form).get("schema")):
        return as_text(schema)
    return "json" if form.get("type") == "json_object" else None
