"""Learning a `ToolFraming` from how the server renders marked chats. No probe runs the model."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count, cycle, pairwise

from ctxchat.core.records import PromptMessage, Tool, ToolCall
from ctxchat.core.tools import renamed
from ctxchat.tokens.arguments import SAMPLE_CALLS, spelled, spelling_in
from ctxchat.tokens.framing import SYSTEM, Render, UnknownTemplate, padded
from ctxchat.tokens.tool_framing import (
    ID_AFTER,
    ID_BEFORE,
    NAME_AFTER,
    NAME_BEFORE,
    Slot,
    ToolFraming,
    gaps,
    slots_of,
    split_system,
)

_TOOL = "Zq0tool0qZ"
SAMPLE_TOOL = Tool(
    _TOOL,
    json.dumps(
        {
            "type": "function",
            "function": {
                "name": _TOOL,
                "description": "Looks it up.",
                "parameters": {"type": "object", "properties": {"q": {"type": "string"}}},
            },
        }
    ),
)

# A chat's shape has a word for each message: `u` is the user's and `a` the assistant's. `c2` makes
# two calls and `p2` says something first. Their results follow them.
_EVERY_STEP = "c1 c2 p1 p3 c3"
_OPENINGS = ("u", "u c1", "u a u")
_SHAPES = (
    f"u a u {_EVERY_STEP} u p2 a u c2 a u",
    f"u a u {_EVERY_STEP}",
    "u c1 u p1",
    "u p1 u",
    *_OPENINGS,
)
_SYSTEMS = {
    "system": [PromptMessage("system", padded(SYSTEM))],
    "empty": [PromptMessage("system", "")],
    "none": [],
}
_HELD_OUT = (
    ("system", "u p2 c1 a u a u c3 c1 p1 u c2 p1 c1"),
    ("none", "u c2 a u p1 a u"),
    ("empty", "u a u a u"),
)
_HELD_OUT_TEXTS = ("\n One?\n\nTwo. ", '{"b": [1, "<三>"],\n"a": null}', "x & {{ y }}\t", "42")
_HELD_OUT_ARGUMENTS = ('{"to": "A & B",\n "at": {"y": 1, "x": ["é\\n"]}}', "{}")
_MARK = re.compile(r"Zq[a-z]\d{4}qZ")

RenderOffering = Callable[[tuple[Tool, ...], Sequence[PromptMessage]], Awaitable[str]]


async def learn_tool_framing(render: Render) -> ToolFraming:
    """`render` offers `SAMPLE_TOOL` with every chat, or no tool. Raises `UnknownTemplate`."""
    samples = iter(SAMPLE_CALLS)
    sampled = _with_texts(_marked("u c3 a u"), lambda role: "a", lambda: next(samples).arguments)
    spelling = spelling_in(await render(sampled))
    chats = [
        [*system, *_marked(shape)]
        for opening, system in _SYSTEMS.items()
        for shape in (_SHAPES if opening == "system" else _OPENINGS)
    ]
    prompts = [await render(chat) for chat in chats]
    slots, prompt = list(slots_of(chats[0])), prompts[0]
    hidden = {slot.kind for slot in slots if _mark_of(slot) not in prompt} - {"system"}
    trimmed = {slot.kind for slot in slots if not slot.call and slot.text not in prompt}
    framing = ToolFraming(
        {opening: {} for opening in _SYSTEMS},
        tuple(sorted(hidden)),
        tuple(sorted(trimmed - hidden)),
        spelling,
    )
    for chat, prompt in zip(chats, prompts, strict=True):
        known = framing.frames[split_system(chat)[0]]
        for key, frame in _frames(framing, chat, prompt):
            if known.setdefault(key, frame) != frame:
                raise UnknownTemplate
    for opening, shape in _HELD_OUT:
        chat = _held_out(opening, shape)
        parts = framing.parts(chat)
        if parts and not parts.why and parts.joined() != await render(chat):
            raise UnknownTemplate
    return framing


async def with_tool_set(
    framing: ToolFraming, tools: tuple[Tool, ...], render: RenderOffering
) -> ToolFraming:
    """`framing` with the text of these tools in place of the sample's."""
    chat = [*_SYSTEMS["system"], *_marked("u")]
    edits = [
        _edit(framing.frames["system"][key], frame)
        for key, frame in _frames(framing, chat, await render(tools, chat))
        if framing.frames["system"][key] != frame
    ]
    frames: dict[str, dict[str, str]] = {opening: {} for opening in framing.frames}
    for opening, known in framing.frames.items():
        for key, frame in known.items():
            edited = frame
            for old, new in edits:
                edited = edited.replace(old, new)
            if _TOOL not in edited:
                frames[opening][key] = edited
    return replace(framing, frames=frames, schemas=await _schemas(tools, render))


async def _schemas(tools: tuple[Tool, ...], render: RenderOffering) -> dict[str, str]:
    """From one tool's name to the next is one tool's text. Marks stand for the names."""
    marks = [f"Zqs{n:04}qZ" for n in range(len(tools))]
    prompt = await render((*map(renamed, tools, marks), SAMPLE_TOOL), _marked("u"))
    starts = [prompt.find(mark) for mark in (*marks, _TOOL)]
    return {
        tool.definition: prompt[start:stop].replace(mark, tool.name)
        for tool, mark, (start, stop) in zip(tools, marks, pairwise(starts), strict=True)
        if 0 <= start < stop
    }


def _edit(sample: str, real: str) -> tuple[str, str]:
    """Where two frames differ, widened to take in the sample's name so that it is found once."""
    if _TOOL not in sample:
        raise UnknownTemplate
    start = min(_shared_length(sample, real), sample.index(_TOOL))
    shared_end = _shared_length(sample[start:][::-1], real[start:][::-1])
    end = min(shared_end, len(sample.rpartition(_TOOL)[2]))
    return sample[start : len(sample) - end], real[start : len(real) - end]


def _shared_length(one: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _frames(
    framing: ToolFraming, chat: Sequence[PromptMessage], prompt: str
) -> list[tuple[str, str]]:
    """Cut the prompt of a marked chat at its slots."""
    prompt, found = prompt.replace(padded(SYSTEM), SYSTEM), []
    for key, before, after in gaps(split_system(chat)[2], framing.hidden):
        frame = prompt
        if after.kind != "end":
            written = _mark_of(after) if after.call or after.kind in framing.trimmed else after.text
            if after.call and framing.spelling:
                written = spelled(after.call, framing.spelling) or written
            frame, present, prompt = prompt.partition(written)
            if not present:
                raise UnknownTemplate
        for mark, field in (
            (after.name, NAME_AFTER),
            (after.id, ID_AFTER),
            (before.name, NAME_BEFORE),
            (before.id, ID_BEFORE),
        ):
            frame = frame.replace(mark, field) if mark else frame
        if _MARK.search(frame):
            raise UnknownTemplate
        found.append((key, frame))
    return found


def _mark_of(slot: Slot) -> str:
    return str(json.loads(slot.text)["q"]) if slot.call else slot.text.strip()


def _marked(shape: str) -> list[PromptMessage]:
    numbers = count()

    def mark(kind: str) -> str:
        return f"Zq{kind}{next(numbers):04}qZ"  # Mistral's template takes only ids of this length.

    chat = []
    for word in shape.split():
        calls = tuple(
            ToolCall(mark("n"), json.dumps({"q": mark("a")}), mark("i"))
            for _ in range(int(word[1:] or 0))
        )
        text = "" if word[0] == "c" else padded(mark("t"))
        chat.append(PromptMessage("user" if word == "u" else "assistant", text, (), calls))
        chat += [PromptMessage("tool", padded(mark("r")), (), (), c.name, c.id) for c in calls]
    return chat


def _with_texts(
    chat: Sequence[PromptMessage], text: Callable[[str], str], arguments: Callable[[], str]
) -> list[PromptMessage]:
    """A marked chat with other texts, which are asked for by role, and other arguments."""
    return [
        replace(
            message,
            content=message.content and text(message.role),
            tool_calls=tuple(replace(call, arguments=arguments()) for call in message.tool_calls),
        )
        for message in chat
    ]


def _held_out(opening: str, shape: str) -> list[PromptMessage]:
    texts, arguments = cycle(_HELD_OUT_TEXTS), cycle(_HELD_OUT_ARGUMENTS)
    results = cycle(("", *_HELD_OUT_TEXTS))
    return _with_texts(
        [*_SYSTEMS[opening], *_marked(shape)],
        lambda role: next(results if role == "tool" else texts),
        lambda: next(arguments),
    )
