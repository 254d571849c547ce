"""One chat in the spelling of each route, as other programs would send it."""

import json

from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, MESSAGES, RESPONSES

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def tool_call(city):
    function = {"name": "weather", "arguments": {"city": city}}
    return assistant("") | {"tool_calls": [{"id": f"id{city}", "function": function}]}


def tool_result(city, text):
    return {"role": "tool", "content": text, "tool_name": "weather", "tool_call_id": f"id{city}"}


def spelled(route, model, messages, *, tools=False, max_reply=1):
    """`messages` are as `/api/chat` takes them. A system prompt may become a field."""
    function = {"name": "weather", "parameters": PARAMETERS}
    head = messages[0]["content"] if messages[0]["role"] == "system" else ""
    turns = messages[bool(head) :]
    options = {"options": {"num_predict": max_reply}, "stream": False}
    schemas = [{"type": "function", "function": function}]
    if route == CHAT:
        body = {"messages": messages, **options}
    elif route == GENERATE:
        body = {"system": head, "prompt": turns[-1]["content"], **options}
    elif route == COMPLETIONS:
        body = {"messages": list(map(_openai, messages)), "max_tokens": max_reply}
    elif route == RESPONSES:
        body = {"instructions": head, "input": list(map(_item, turns))}
        body["max_output_tokens"], schemas = max_reply, [{"type": "function", **function}]
    else:
        assert route == MESSAGES
        body = {"system": head, "messages": list(map(_anthropic, turns)), "max_tokens": max_reply}
        schemas = [{"name": "weather", "input_schema": PARAMETERS}]
    return {"model": model, **body, **({"tools": schemas} if tools else {})}


def _openai(message):
    for call in message.get("tool_calls", ()):
        function = call["function"] | {"arguments": json.dumps(call["function"]["arguments"])}
        return message | {"tool_calls": [call | {"type": "function", "function": function}]}
    return message


def _item(message):
    for call in _openai(message).get("tool_calls", ()):
        return {"type": "function_call", "call_id": call["id"], **call["function"]}
    if message["role"] == "tool":
        output = {"call_id": message["tool_call_id"], "output": message["content"]}
        return {"type": "function_call_output", **output}
    return message


def _anthropic(message):
    for call in message.get("tool_calls", ()):
        block = {"id": call["id"], "name": "weather", "input": call["function"]["arguments"]}
        return assistant([{"type": "tool_use", **block}])
    if message["role"] == "tool":
        block = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        return user([{"type": "tool_result", **block}])
    return message
