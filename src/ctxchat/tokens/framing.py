"""What a model's template puts around messages, learned from how it renders a few chats."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage

SYSTEM = "Zq0system0qZ"
"""Stands for the system prompt, wherever in a layout the template puts it."""

# What Go calls white space. Python's `strip` also takes four control codes.
BLANKS = (
    "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
_HELD_OUT = (
    PromptMessage("system", ' Be "brief" & <b>kind</b>.\n\n'),
    PromptMessage("user", "\n One?\n\nTwo. "),
    PromptMessage("assistant", "  三 {{ four }}\n"),
    PromptMessage("user", "five"),
    PromptMessage("assistant", "six"),
    PromptMessage("user", "seven\t"),
    PromptMessage("assistant", "\neight"),
    PromptMessage("user", " nine\n"),
)

Render = Callable[[Sequence[PromptMessage]], Awaitable[str]]


class UnknownTemplate(Exception):
    """The template cannot be learned. The message completes “Counts are estimated because”."""

    def __init__(self, why: str = "the model's template is too irregular to predict") -> None:
        super().__init__(why)


@dataclass(frozen=True)
class Layout:
    """The template's own text at each place in a chat."""

    start: str
    after_user: str
    after_assistant: str
    before_last: str
    end: str
    lone_start: str
    """This and `lone_end` frame a chat's very first message."""
    lone_end: str

    def around(self, messages: int) -> list[str]:
        """The text before each of an odd number of messages, and after the last."""
        if messages <= 1:
            return [self.lone_start, self.lone_end]
        between = [self.after_user, self.after_assistant] * messages
        return [self.start, *between[: messages - 2], self.before_last, self.end]


@dataclass(frozen=True)
class Framing:
    with_system: Layout
    empty_system: Layout
    no_system: Layout
    trimmed: tuple[str, ...] = ()
    """The roles whose content loses its outer blanks."""

    def content(self, role: str, text: str) -> str:
        return text.strip(BLANKS) if role in self.trimmed else text

    def parts(self, messages: Sequence[PromptMessage]) -> tuple[list[str], list[str]]:
        """The template's texts, with the system prompt in them, and the contents between them."""
        layout, system = self.no_system, ""
        if messages and messages[0].role == "system":
            layout = self.with_system if messages[0].content else self.empty_system
            system, messages = self.content("system", messages[0].content), messages[1:]
        contents = [self.content(message.role, message.content) for message in messages] or [""]
        return [text.replace(SYSTEM, system) for text in layout.around(len(contents))], contents

    def render(self, messages: Sequence[PromptMessage]) -> str:
        frames, contents = self.parts(messages)
        return "".join(map(str.__add__, frames, [*contents, ""]))


def is_regular(messages: Sequence[PromptMessage]) -> bool:
    """Whether a chat has the shape that a `Framing` is learned for: plain turns that alternate."""
    turns = messages[1:] if messages and messages[0].role == "system" else messages
    asked, replies = turns[::2], turns[1::2]
    return (
        len(turns) % 2 == 1
        and all(message.role == "user" for message in asked)
        and all(message.role == "assistant" for message in replies)
        and all(message.content.strip() for message in turns[:-1])
        and not any(reply.thinking or "</think>" in reply.content for reply in replies)
    )


def plain_framing(model: ModelInfo) -> Framing:
    """A stand-in for a template that is not known, with about as many tokens as a usual one."""
    own = "".join(f"[{message.role}]\n{message.content}\n" for message in model.messages)
    user, assistant = "\n[user]\n", "\n[assistant]\n"

    def layout(opening: str) -> Layout:
        start = f"{opening}[user]\n"
        return Layout(start, assistant, user, user, assistant, start, assistant)

    default = f"[system]\n{model.system}\n" if model.system else ""
    return Framing(layout(f"{own}[system]\n{SYSTEM}\n"), layout(own), layout(default + own))


async def learn_framing(render: Render) -> Framing:
    trimmed: set[str] = set()

    async def frames(system: list[PromptMessage], length: int) -> list[str]:
        marks = [
            PromptMessage(("user", "assistant")[n % 2], padded(f"Zq{n}turnqZ"))
            for n in range(length)
        ]
        text = await render([*system, *marks])
        for role, content in ((m.role, m.content) for m in (*system, *marks) if m.content):
            if content not in text and content.strip() in text:
                trimmed.add(role)
            text = text.replace(content, content.strip())
        found = []
        for mark in marks:
            frame, present, text = text.partition(mark.content.strip())
            if not present:
                raise UnknownTemplate
            found.append(frame)
        return [*found, text]

    async def layout(*system: PromptMessage) -> Layout:
        start, after_user, after_assistant, _, before_last, end = await frames([*system], 5)
        return Layout(
            start, after_user, after_assistant, before_last, end, *await frames([*system], 1)
        )

    framing = Framing(
        await layout(PromptMessage("system", padded(SYSTEM))),
        await layout(PromptMessage("system", "")),
        await layout(),
        tuple(sorted(trimmed)),
    )
    for chat in (_HELD_OUT, _HELD_OUT[1:4]):
        if framing.render(chat) != await render(chat):
            raise UnknownTemplate
    return framing


def padded(mark: str) -> str:
    return f"\t {mark} \t"
