"""A chat as another program kept it, and its repair into a tree that the store accepts."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ctxchat.config.checks import checked
from ctxchat.core.display import one_line
from ctxchat.core.errors import SettingError
from ctxchat.core.records import Attachment, Chat, Message, Role
from ctxchat.core.settings import overlaid
from ctxchat.store.whole_chat import Archive

_USER = ("user", "human")
_ASSISTANT = ("assistant", "model", "ai", "bot", "gpt")
_SYSTEM = ("system", "developer")
_TOOL = ("tool", "function")


@dataclass(frozen=True)
class ParsedChat:
    """A chat that is ready to be stored, and what of it had to be left out or changed."""

    archive: Archive
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Skipped:
    what: str
    why: str


class Unreadable(Exception):
    """Why one chat cannot be imported. The others in its file still can."""


@dataclass(frozen=True)
class Node:
    """A message with the source's own role and parent id. An empty one only joins two others."""

    parent: Hashable = None
    role: str = ""
    text: str = ""
    thinking: str = ""
    attachments: tuple[Attachment, ...] = ()
    model: str | None = None
    created: float = 0.0


@dataclass
class ForeignChat:
    """A chat as a reader collects it. Nodes come in any order, with cycles or missing parents."""

    title: str = ""
    created: float = 0.0
    updated: float = 0.0
    head: Hashable = None
    nodes: dict[Hashable, Node] = field(default_factory=dict)
    _system: list[str] = field(default_factory=list)
    _settings: dict[str, Any] = field(default_factory=dict)
    _remarks: Counter[str] = field(default_factory=Counter)

    def add(self, key: Hashable, node: Node) -> None:
        """Add a message and make it the end of the current branch."""
        self.nodes[key] = node
        self.head = key

    def add_system(self, text: str) -> None:
        if text.strip():
            self._system.append(text)

    def add_settings(self, settings: Mapping[str, Any]) -> None:
        valid, faults = checked_settings(settings)
        self._settings = overlaid(self._settings, valid)
        self._remarks.update(faults)

    def remark(self, text: str) -> None:
        self._remarks[text] += 1

    def finish(self) -> ParsedChat:
        messages: list[Message] = []
        # For each node, the nearest message at or above it, and thinking that awaits its reply.
        reached: dict[Hashable, tuple[int | None, str]] = {}
        for key, node in self._parents_first():
            parent, earlier = reached.get(node.parent, (None, ""))
            thinking = "\n\n".join(filter(None, (earlier, node.thinking)))
            role = node.role.strip().lower()
            if role in _SYSTEM:
                self.add_system(node.text)
            elif node.text.strip() or node.attachments:
                speaker, text = self._role_and_text(role, node.text)
                reply = speaker == "assistant"
                messages.append(
                    Message(
                        len(messages) + 1,
                        parent,
                        speaker,
                        text,
                        node.created or self.created,
                        thinking=thinking if reply else "",
                        model=node.model if reply else None,
                        attachments=node.attachments,
                    )
                )
                parent, thinking = len(messages), "" if reply else thinking
            elif role and not node.thinking:
                self.remark("an empty message was left out")
            reached[key] = parent, thinking
        if not messages:
            raise Unreadable("it has no messages")
        return ParsedChat(
            Archive(self._chat(messages, reached), tuple(messages)), self._remarks_with_counts()
        )

    def _parents_first(self) -> Iterator[tuple[Hashable, Node]]:
        # By time, so that the versions of a message are in order whatever the file's order.
        by_time = sorted(self.nodes.items(), key=lambda item: item[1].created)
        parents = {key: node.parent for key, node in by_time}
        seen: set[Hashable] = set()
        for key in parents_first(parents):
            if parents[key] is not None and parents[key] not in seen:
                self.remark("a message whose parent is missing or circular starts a new branch")
            seen.add(key)
            yield key, self.nodes[key]

    def _role_and_text(self, role: str, text: str) -> tuple[Role, str]:
        if role in _ASSISTANT:
            return "assistant", text
        if role in _USER:
            return "user", text
        if role in _TOOL:
            return "user", f"[tool result]\n{text}"
        label = one_line(role, 40) or "no role"
        self.remark(f'a message with the unknown role "{label}" is kept as the user\'s, labelled')
        return "user", f"[{label}]\n{text}"

    def _chat(
        self, messages: list[Message], reached: Mapping[Hashable, tuple[int | None, str]]
    ) -> Chat:
        if self.head is not None and self.head not in reached:
            self.remark("its current message is missing, so it opens at the newest one")
        head = reached.get(self.head, (None, ""))[0] or messages[-1].id
        settings = dict(self._settings)
        if self._system:
            settings["system"] = "\n\n".join(dict.fromkeys(self._system))
        times = [time for time in (self.created, *(m.created for m in messages)) if time]
        return Chat(
            id="",
            name=self.title,
            named=bool(self.title.strip()),
            settings=settings,
            head_id=head,
            created=min(times, default=0.0),
            updated=max([self.updated, *times]),
        )

    def _remarks_with_counts(self) -> tuple[str, ...]:
        return tuple(
            text if count == 1 else f"{text} ({count:,} times)"
            for text, count in self._remarks.items()
        )


@dataclass(frozen=True)
class UnparsedChat:
    """A chat that is located but not yet parsed, so that a fault in it skips that chat alone."""

    label: str
    read: Callable[[], ForeignChat | ParsedChat]


def parents_first(parents: Mapping[Any, Any]) -> Iterator[Any]:
    """Every key once, in the given order except that a parent precedes its children.

    A cycle is cut at the key from which it was entered.
    """
    done: set[Hashable] = set()
    for key in parents:
        climbed: dict[Hashable, None] = {}
        while key in parents and key not in done and key not in climbed:
            climbed[key] = None
            key = parents[key]
        order = list(reversed(climbed))
        if key in climbed:
            cycle = order.index(key)
            order.insert(0, order.pop(cycle))
        done.update(order)
        yield from order


def checked_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The settings that ctxchat accepts, and a remark for each other one."""
    singly: list[dict[str, Any]] = []
    for name, value in settings.items():
        if name == "options" and isinstance(value, dict):
            singly += [{name: {option: value[option]}} for option in value]
        else:
            singly.append({name: value})
    valid: dict[str, Any] = {}
    faults = []
    for setting in singly:
        try:
            checked(tried := overlaid(valid, setting))
        except SettingError as error:
            faults.append(f"a setting was left out: {one_line(error.problem, 120)}")
        else:
            valid = tried
    # To name one is to consent to its download, which a file cannot do for the user.
    if valid.pop("tokenizer", None):
        faults.append("a setting was left out: tokenizer is only set by hand")
    return checked(valid), faults
