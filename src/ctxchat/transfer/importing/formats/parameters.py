"""A request's fields, or the parameters that a chat app kept, as a chat's settings."""

from collections.abc import Collection

from ctxchat.backends.dialects.completions import format_in, think_in
from ctxchat.backends.dialects.values import as_list, as_text, first
from ctxchat.config.options import OPTION_NAMES
from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import ForeignChat
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, at, is_set, parsed

_OPTION_FOR = {
    **{name: name for name in OPTION_NAMES},
    **{name.replace("_", ""): name for name in OPTION_NAMES},
    **dict.fromkeys(("max_output_tokens", "maxoutputtokens"), "max_tokens"),
    **dict.fromkeys(("stop_sequences", "stopsequences"), "stop"),
}
"""Keys are in lower case, so `topk` stands for `topK`."""
_READ = {
    *("options", "custom_params", "keep_alive", "format", "response_format", "text"),
    *("think", "thinking", "reasoning", "reasoning_effort"),
}
_ABOUT_DELIVERY = {"stream", "stream_options", "stream_response", "truncate", "shift"}


def add_parameters(chat: ForeignChat, given: JsonObject, read: Collection[str] = ()) -> None:
    """Take the settings among `given`, and name the rest, except those that the caller `read`."""
    given = {name: value for name, value in given.items() if is_set(value) and name not in read}
    options = {_OPTION_FOR[name]: value for name, value in given.items() if name in _OPTION_FOR}
    options |= as_object(first(given, "options", "custom_params"))
    think = given.get("think", think_in(given))
    settings = {
        "options": {name: value for name, value in options.items() if is_set(value)},
        "format": given.get("format", format_in(given)),
        "keep_alive": given.get("keep_alive"),
        "think_level" if isinstance(think, str) else "think": think,
    }
    chat.add_settings({name: value for name, value in settings.items() if is_set(value)})
    for name in given:
        if name not in _OPTION_FOR and name not in _READ | _ABOUT_DELIVERY:
            chat.remark(f'the field "{one_line(name, 40)}" was left out')


def add_tools(chat: ForeignChat, given: object) -> None:
    """Take a list of tools in any API's shape, or its JSON text."""
    for entry in as_list(parsed(given or None)):
        declared = first(as_object(entry), "functiondeclarations", "function_declarations")
        for tool in as_list(declared or entry):
            function = as_object(at(tool, "function") or tool)
            name, schema = function.get("name"), function.get("parameters") or {}
            if name and isinstance(name, str) and isinstance(schema, dict):
                chat.add_tool(name, tool)
            else:
                label = one_line(as_text(name or function.get("type") or tool), 40)
                chat.remark(f'the tool "{label}" has no schema, and was left out')
