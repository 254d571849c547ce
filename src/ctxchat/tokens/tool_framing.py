"""What a template puts around the messages of a chat that has tools, calls or results.

A chat is a row of *slots*: the texts of its messages, and the arguments of its calls. The
template's own text between two slots, a *frame*, is looked up by their kinds and their place.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxchat.core.records import PromptMessage, Tool, ToolCall
from ctxchat.tokens.arguments import Spelling, spelled
from ctxchat.tokens.framing import BLANKS, SYSTEM

NOT_LEARNED = "the server has not yet shown how it writes these tools"
IRREGULAR = "the model's template writes tools too irregularly to predict"
ODD_ORDER = "only the server knows how it lays out these messages"
ODD_CALL = "only the server knows how it writes one of the tool calls or results"

NAME_BEFORE, ID_BEFORE, NAME_AFTER, ID_AFTER = (f"Zq0field{n}qZ" for n in range(4))
"""Stand in a frame for the tool's name and the call's id, of the slots on either side of it."""
CALL_KINDS = ("call", "prefaced call")

_FIELD = re.compile("|".join([SYSTEM, NAME_BEFORE, ID_BEFORE, NAME_AFTER, ID_AFTER]))
_NEEDS_NO_ESCAPE = re.compile(r"[\w.:/-]+", re.ASCII)


class Slot(NamedTuple):
    kind: str
    """A role, or one of `CALL_KINDS`, or `preface`: the text of a message that also has calls."""
    place: str
    """`last` in the last message, else `current` from the user's last message on, or `earlier`."""
    text: str = ""
    name: str = ""
    id: str = ""
    call: ToolCall | None = None


class Parts(NamedTuple):
    frames: list[str]
    """One more than there are `contents`."""
    contents: list[str]
    why: str = ""
    """Why the server's text may differ from this. Empty if it will not."""

    def joined(self) -> str:
        return "".join(map(str.__add__, self.frames, [*self.contents, ""]))


def split_system(messages: Sequence[PromptMessage]) -> tuple[str, str, Sequence[PromptMessage]]:
    """How the chat opens (`system`, `empty` or `none`), its system prompt, and the rest of it."""
    if messages and messages[0].role == "system":
        return "system" if messages[0].content else "empty", messages[0].content, messages[1:]
    return "none", "", messages


def slots_of(messages: Sequence[PromptMessage], *, prefaces: bool = True) -> Iterator[Slot]:
    """Without `prefaces`, a message's text shares a slot with its first call, as an estimate."""
    last = len(messages) - 1
    current = next((n for n in range(last, -1, -1) if messages[n].role == "user"), 0)
    for index, message in enumerate(messages):
        place = "last" if index == last else "current" if index >= current else "earlier"
        if not message.tool_calls:
            yield Slot(
                message.role, place, message.content, message.tool_name, message.tool_call_id
            )
            continue
        if index and messages[index - 1].tool_calls:
            yield Slot("unanswered", place)  # No frame is known for it.
        calls, kind = list(message.tool_calls), CALL_KINDS[prefaces and bool(message.content)]
        if message.content and prefaces:
            yield Slot("preface", place, message.content)
        elif message.content:
            call = calls.pop(0)
            yield Slot(kind, place, f"{call.arguments} {message.content}", call.name, call.id)
        for call in calls:
            yield Slot(kind, place, call.arguments, call.name, call.id, call)


def gaps(
    messages: Sequence[PromptMessage], hidden: Sequence[str], *, prefaces: bool = True
) -> Iterator[tuple[str, Slot, Slot]]:
    """Each frame's key, with the slots before and after it. The system prompt is left out."""
    before = Slot("start", "")
    path = [before.kind]
    for slot in (*slots_of(messages, prefaces=prefaces), Slot("end", "last")):
        if slot.kind not in hidden:
            yield f"{'>'.join(path)}>{slot.kind} {slot.place}", before, slot
            before, path = slot, [slot.kind]
        elif slot.kind != path[-1]:
            path.append(slot.kind)


@dataclass(frozen=True)
class ToolFraming:
    """The frames of requests that offer one set of tools, or none."""

    frames: dict[str, dict[str, str]]
    """By how the chat opens, then by key. Those of `system` serve the others where they can."""
    hidden: tuple[str, ...]
    """The kinds of slot that the template leaves out."""
    trimmed: tuple[str, ...]
    prefaces: bool
    """The place of a preface is known."""
    spelling: Spelling | None = None
    """`None` if arguments are not written as JSON."""
    written: dict[str, str | None] = field(default_factory=dict)
    """The server's text for arguments that it was asked about. `None` where that failed."""
    schemas: dict[str, str] = field(default_factory=dict)
    """What the template writes for each tool, by its definition."""

    def parts(self, messages: Sequence[PromptMessage]) -> Parts | None:
        """`None` if a frame is not known."""
        opening, system, messages = split_system(messages)
        own, usual = self.frames[opening], self.frames["system"]
        system = system.strip(BLANKS) if "system" in self.trimmed else system
        frames, contents, certain = [], [], True
        for key, before, after in gaps(messages, self.hidden, prefaces=self.prefaces):
            frame = own.get(key)
            if frame is None:
                frame = usual.get(key)
                if frame is None or before.kind == "start" or SYSTEM in frame:
                    return None
            if "Zq0" in frame:
                frame, filled = _filled(frame, system, before, after)
                certain &= filled
            content = self._content(after)
            certain &= content is not None
            frames.append(frame)
            contents.append(after.text if content is None else content)
        return Parts(frames, contents[:-1], "" if certain else ODD_CALL)

    def around(self, message: PromptMessage) -> Parts | None:
        """A result, or a message with calls, between the frames that it has in a usual chat."""
        user, reply = PromptMessage("user", "a"), PromptMessage("assistant", "a")
        if message.tool_calls:
            result = PromptMessage("tool", "a", tool_name=message.tool_calls[-1].name)
            before, after = [user], [result, reply, user]
        else:
            call = ToolCall(message.tool_name, "{}")
            before, after = [user, PromptMessage("assistant", "", (), (call,))], [reply, user]
        parts = self.parts([PromptMessage("system", "a"), *before, message, *after])
        if parts is None:
            return None
        start, stop = (
            sum(slot.kind not in self.hidden for slot in slots_of(chat, prefaces=self.prefaces))
            for chat in (before, [*before, message])
        )
        return Parts(parts.frames[start : stop + 1], parts.contents[start:stop])

    def unknown_arguments(self, messages: Sequence[PromptMessage]) -> list[str]:
        """Those that cannot be spelled, and that the server has not been asked about."""
        slots = slots_of(messages, prefaces=self.prefaces)
        calls = (slot for slot in slots if slot.call and slot.kind not in self.hidden)
        unknown = (slot.text for slot in calls if self._content(slot) is None)
        return [text for text in dict.fromkeys(unknown) if text not in self.written]

    def _content(self, slot: Slot) -> str | None:
        if slot.call:
            text = spelled(slot.call, self.spelling) if self.spelling else None
            return self.written.get(slot.text) if text is None else text
        if slot.kind in CALL_KINDS:
            return None
        text = slot.text.strip(BLANKS) if slot.kind in self.trimmed else slot.text
        # Templates ask whether the assistant said anything, some before trimming and some after.
        return None if slot.kind in ("assistant", "preface") and not text else text


def _filled(frame: str, system: str, before: Slot, after: Slot) -> tuple[str, bool]:
    """The frame with its fields filled in, and whether the server is sure to write them so."""
    names = {
        NAME_BEFORE: before.name,
        ID_BEFORE: before.id,
        NAME_AFTER: after.name,
        ID_AFTER: after.id,
    }
    plain = all(_NEEDS_NO_ESCAPE.fullmatch(text) for mark, text in names.items() if mark in frame)
    return _FIELD.sub(lambda found: names.get(found[0], system), frame), plain


@dataclass(frozen=True)
class ToolProfile:
    """What probes have shown of a template. It holds none of the user's text, and is cached."""

    framings: dict[str, ToolFraming | None] = field(default_factory=dict)
    """`offered` for requests with our sample tool, and `bare` for those with none.

    `None` if the template is irregular.
    """


ToolSets = Mapping[tuple[Tool, ...], ToolFraming | None]
"""The framing for each set of tools that the server was asked about."""
