"""Learning a `ToolFraming` from how the server renders marked chats. No probe runs the model."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count, cycle, pairwise

from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.records import PromptMessage, Tool, ToolCall
from ctxchat.core.tools import renamed
from ctxchat.tokens.arguments import SAMPLE_CALLS, Spelling, spelled, spelling_in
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

MOST_CALLS = 1000
"""That are asked about at once."""

_TOOL, _ARGUMENT = "Zq0tool0qZ", "Zq0argument0qZ"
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
_SIMPLIFICATIONS: tuple[Callable[[str], str], ...] = (
    lambda shape: shape,
    # Gemma 4 writes what a message says after the results of its calls.
    lambda shape: shape.replace("p", "c"),
    # Llama 3 takes one call at a time.
    lambda shape: re.sub(r"[cp]\d", "c1", shape),
    lambda shape: re.sub(r"( [cp]\d)+", " a", shape).replace("a a", "a").removesuffix(" a"),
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
    """As much as is regular. `render` offers `SAMPLE_TOOL` with every chat, or no tool."""
    prompts: dict[tuple[PromptMessage, ...], str] = {}

    async def render_once(chat: Sequence[PromptMessage]) -> str:
        if (key := tuple(chat)) not in prompts:
            prompts[key] = await render(chat)
        return prompts[key]

    for simplify in _SIMPLIFICATIONS[:-1]:
        try:
            return await _learn(render_once, simplify)
        except Unavailable:
            raise
        except (UnknownTemplate, BackendError):  # A template may refuse a chat.
            continue
    return await _learn(render_once, _SIMPLIFICATIONS[-1])


async def _learn(render: Render, simplify: Callable[[str], str]) -> ToolFraming:
    chats = [
        [*system, *_marked(simplify(shape))]
        for opening, system in _SYSTEMS.items()
        for shape in (_SHAPES if opening == "system" else _OPENINGS)
    ]
    slots, first = list(slots_of(chats[0])), await render(chats[0])
    hidden = {slot.kind for slot in slots if _mark_of(slot) not in first} - {"system"}
    trimmed = {slot.kind for slot in slots if not slot.call and slot.text not in first}
    framing = ToolFraming(
        {opening: {} for opening in _SYSTEMS},
        tuple(sorted(hidden)),
        tuple(sorted(trimmed - hidden)),
        prefaces=any(slot.kind == "preface" for slot in slots),
    )
    arguments = _ARGUMENT
    if any(slot.call and slot.kind not in hidden for slot in slots):
        spelling, arguments = await _learn_arguments(render)
        framing = replace(framing, spelling=spelling)
    for chat in chats:
        known = framing.frames[split_system(chat)[0]]
        for key, frame in _frames(framing, chat, await render(chat), arguments):
            if known.setdefault(key, frame) != frame:
                raise UnknownTemplate
    for opening, shape in _HELD_OUT:
        chat = _held_out(opening, simplify(shape))
        parts = (await with_calls(framing, chat, render)).parts(chat)
        if parts and not parts.why and parts.joined() != await render(chat):
            raise UnknownTemplate
    return framing


async def _learn_arguments(render: Render) -> tuple[Spelling | None, str]:
    """Their spelling if they are written as JSON, and how those of a marked call are written."""

    async def prompt_with(*arguments: str) -> str:
        chat = _marked(f"u {'c1 ' * len(arguments)}a u")
        return await render(_with_texts(chat, lambda role: "a", iter(arguments).__next__))

    marked = ToolCall("f", json.dumps({"q": _ARGUMENT}))
    if spelling := spelling_in(await prompt_with(*(call.arguments for call in SAMPLE_CALLS))):
        return spelling, spelled(marked, spelling) or _ARGUMENT
    return None, _edit(await prompt_with(marked.arguments), await prompt_with("{}"), _ARGUMENT)[0]


async def with_calls(
    framing: ToolFraming, messages: Sequence[PromptMessage], render: Render
) -> ToolFraming:
    """`framing`, knowing how the server writes the arguments that it cannot spell itself.

    They go as the calls of one message, where the next call's marked name shows where each ends.
    """
    unknown = framing.unknown_arguments(messages)[-MOST_CALLS:]
    if not unknown:
        return framing
    written: dict[str, str | None] = dict.fromkeys(unknown)
    marked = _marked(f"u c{len(unknown) + 1}")
    chat = _with_texts(marked, lambda role: "a", iter([*unknown, "{}"]).__next__)
    if parts := framing.parts(chat):
        _, found, rest = (await render(chat)).partition(parts.frames[1])
        for arguments, frame in zip(unknown, parts.frames[2:], strict=False):
            if not (found and _MARK.search(frame)):
                break
            text, found, rest = rest.partition(frame)
            written[arguments] = text if found else None
    earlier = list(framing.written.items())[-MOST_CALLS:]
    return replace(framing, written=dict(earlier) | written)


async def with_tool_set(
    framing: ToolFraming, tools: tuple[Tool, ...], render: RenderOffering
) -> ToolFraming:
    """`framing` with the text of these tools in place of the sample's."""
    chat = [*_SYSTEMS["system"], *_marked("u")]
    edits = [
        _edit(framing.frames["system"][key], frame, _TOOL)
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


def _edit(sample: str, real: str, mark: str) -> tuple[str, str]:
    """Where two texts differ, widened to take in the sample's mark so that it is found once."""
    if mark not in sample:
        raise UnknownTemplate
    start = min(_shared_length(sample, real), sample.index(mark))
    shared_end = _shared_length(sample[start:][::-1], real[start:][::-1])
    end = min(shared_end, len(sample.rpartition(mark)[2]))
    return sample[start : len(sample) - end], real[start : len(real) - end]


def _shared_length(one: str, other: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _frames(
    framing: ToolFraming, chat: Sequence[PromptMessage], prompt: str, arguments: str = _ARGUMENT
) -> list[tuple[str, str]]:
    """Cut a marked chat's prompt at its slots. `arguments` is how a call's mark is written."""
    prompt, found = prompt.replace(padded(SYSTEM), SYSTEM), []
    for key, before, after in gaps(split_system(chat)[2], framing.hidden):
        frame = prompt
        if after.kind != "end":
            written = _mark_of(after) if after.kind in framing.trimmed else after.text
            if after.call:
                written = arguments.replace(_ARGUMENT, _mark_of(after))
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
