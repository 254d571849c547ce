"""A chat as another program kept it, and its repair into a tree that the store accepts."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from ctxchat.config.checks import checked
from ctxchat.core.display import one_line
from ctxchat.core.errors import SettingError
from ctxchat.core.records import Attachment, Chat, Message, Role, ToolCall
from ctxchat.core.settings import overlaid
from ctxchat.store.whole_chat import Archive

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("tool_response", "tool_result", "function_response"), "tool"),
}


def usual_role(role: str) -> str:
    """`user`, `assistant`, `system` or `tool` for their other names, and any other as it is."""
    role = role.strip().lower()
    return _ROLES.get(role.replace("-", "_"), role)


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


class Node(NamedTuple):
    """A message with the source's own role and parent id. An empty one only joins two others."""

    parent: Hashable = None
    role: str = ""
    text: str = ""
    thinking: str = ""
    attachments: tuple[Attachment, ...] = ()
    model: str | None = None
    created: float = 0.0
    tool_calls: tuple[ToolCall, ...] = ()
    tool_name: str = ""
    tool_call_id: str = ""
    excluded: bool = False

    @property
    def blank(self) -> bool:
        """Whether it holds nothing that a model would be sent."""
        return not (self.text.strip() or self.attachments or self.tool_calls)


class _Thought(NamedTuple):
    """A piece of thinking, linked to the one before so that a long run is never copied."""

    text: str
    earlier: "_Thought | None"


def _joined(thought: _Thought | None) -> str:
    texts = []
    while thought:
        texts.append(thought.text)
        thought = thought.earlier
    return "\n\n".join(reversed(texts))


class _Place(NamedTuple):
    """The state of a branch after a node."""

    last_id: int | None = None
    thinking: _Thought | None = None
    """Thinking that awaits its reply."""
    calls: tuple[ToolCall, ...] = ()
    results: int = 0
    """How many results have followed those calls."""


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
    _tools: dict[str, Any] = field(default_factory=dict)
    _call_names: dict[str, str] = field(default_factory=dict)

    def put(self, key: Hashable, parent: Hashable, nodes: Sequence[Node]) -> None:
        """Add the nodes that one of the source's messages became. `key` names the last."""
        *earlier, last = nodes or [Node()]
        for number, node in enumerate(earlier):
            self.nodes[key, number] = node._replace(parent=parent)
            parent = key, number
        self.nodes[key] = last._replace(parent=parent)

    def append(self, nodes: Sequence[Node]) -> None:
        """Add nodes to the end of the current branch."""
        key = len(self.nodes)
        self.put(key, self.head, nodes)
        self.head = key

    def append_versions(self, versions: Sequence[Sequence[Node]], current: object) -> None:
        """Add the versions of a message. The branch goes on from the one at index `current`."""
        parent, ends = self.head, {}
        for number, nodes in enumerate(versions):
            self.head = parent
            self.append(nodes)
            ends[number] = self.head
        if isinstance(current, int):
            self.head = ends.get(current, self.head)

    def add_system(self, text: str) -> None:
        if text.strip():
            self._system.append(text)

    def add_settings(self, settings: Mapping[str, Any]) -> None:
        valid, faults = checked_settings(settings)
        self._settings = overlaid(self._settings, valid)
        self._remarks.update(faults)

    def add_tool(self, name: str, definition: Mapping[str, Any]) -> None:
        """Offer a tool in the chat's requests. A later one of the same name replaces it."""
        self._tools[name] = definition

    def remark(self, text: str) -> None:
        self._remarks[text] += 1

    def finish(self) -> ParsedChat:
        messages: list[Message] = []
        reached: dict[Hashable, _Place] = {}
        parents = {node.parent for node in self.nodes.values()}
        for key, node in self._parents_first():
            place = self._place_after(node, reached.get(node.parent, _Place()), messages)
            reached[key] = place if key in parents else self._end_thinking(node, place, messages)
        if not messages:
            raise Unreadable("it has no messages")
        return ParsedChat(
            Archive(self._chat(messages, reached), tuple(messages)), self._remarks_with_counts()
        )

    def _place_after(self, node: Node, place: _Place, messages: list[Message]) -> _Place:
        """Add the node to `messages`, if it is one."""
        role = usual_role(node.role)
        thinking = _Thought(node.thinking, place.thinking) if node.thinking else place.thinking
        if role == "system":
            self.add_system(node.text)
            if place.last_id and node.text.strip():
                self.remark("a system message from within the chat was moved to the system prompt")
            return place
        # A tool that gave nothing has still answered its call.
        if node.blank and not (role == "tool" and place.results < len(place.calls)):
            if role and not node.thinking:
                self.remark("an empty message was left out")
            return place._replace(thinking=thinking)
        speaker, text = self._role_and_text(role, node.text)
        if speaker == "user":
            place = self._end_thinking(node, place, messages)
        is_reply, is_result = speaker == "assistant", speaker == "tool"
        number = len(messages) + 1
        messages.append(
            Message(
                number,
                place.last_id,
                speaker,
                text,
                node.created or self.created,
                excluded=node.excluded,
                thinking=_joined(thinking) if is_reply else "",
                model=node.model if is_reply else None,
                attachments=node.attachments,
                tool_calls=node.tool_calls,
                tool_name=self._tool_name(node, place) if is_result else "",
                tool_call_id=node.tool_call_id,
            )
        )
        if is_result:
            return _Place(number, thinking, place.calls, place.results + 1)
        self._call_names.update((call.id, call.name) for call in node.tool_calls if call.id)
        if node.thinking and not is_reply:
            self.remark("thinking in a message that is not the model's was left out")
        return _Place(number, calls=node.tool_calls)

    def _end_thinking(self, node: Node, place: _Place, messages: list[Message]) -> _Place:
        """Keep thinking that no reply followed, as a reply that was stopped."""
        if not place.thinking:
            return place
        number, created = len(messages) + 1, node.created or self.created
        reply = Message(number, place.last_id, "assistant", "", created, "stopped")
        messages.append(replace(reply, thinking=_joined(place.thinking)))
        return _Place(number)

    def _tool_name(self, result: Node, place: _Place) -> str:
        """A result's own name, or that of its call, which is found by id or else by order."""
        if result.tool_name or result.tool_call_id:
            return result.tool_name or self._call_names.get(result.tool_call_id, "")
        return place.calls[place.results].name if place.results < len(place.calls) else ""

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
        if role in ("user", "assistant", "tool"):
            return cast(Role, role), text
        label = one_line(role, 40) or "no role"
        self.remark(f'a message with the unknown role "{label}" is kept as the user\'s, labelled')
        return "user", f"[{label}]\n{text}"

    def _chat(self, messages: list[Message], reached: Mapping[Hashable, _Place]) -> Chat:
        if self.head is not None and self.head not in reached:
            self.remark("its current message is missing, so it opens at the newest one")
        head = reached.get(self.head, _Place()).last_id or messages[-1].id
        if self._tools:
            self.add_settings({"tools": list(self._tools.values())})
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
