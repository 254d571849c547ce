"""The frozen data that passes between layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

Role = Literal["user", "assistant", "tool"]
State = Literal["complete", "streaming", "stopped", "length", "cut_off"]
"""How a reply ended: whole, not yet, by the user, out of room, or by a fault."""
Limit = Literal["max_reply", "window", "server"]
"""What ended a reply that ran out of room: the reply limit, the window, or the server's limit."""
CallKind = Literal["reply", "summary", "warm-up", "embedding", "cause"]
Kind = Literal[
    "model", "system", "tool", "note", "summary", "ledger", "message", "turns", "passage",
    "excerpt", "file", "draft", "template",
]  # fmt: skip
"""What a block is. `model` is one of the model's built-in messages, `tool` a schema, `turns` a run
of messages that are left out, `ledger` the ids in them, and `excerpt` a passage of one of the
draft's own files."""
Status = Literal[
    "sent", "pinned", "shortened", "recalled", "summarized", "dropped", "excluded",
    "dropped by the server", "cut by the server", "not rendered", "partly rendered",
    "not sent again",
]  # fmt: skip
"""What became of a block."""


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that a request offers to the model."""

    name: str
    definition: str
    """Its entry in a request's `tools`, as JSON text."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """The model's request to run a tool. A `tool` message holds the result."""

    name: str
    arguments: str
    """JSON text, as a rule an object. A model may have written anything."""
    id: str = ""


@dataclass(frozen=True, slots=True)
class PromptMessage:
    """One message as the server receives it. Pictures are base64."""

    role: str
    content: str
    images: tuple[str, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_name: str = ""
    """This and `tool_call_id` tie a result to its call. Either may be unknown."""
    tool_call_id: str = ""
    thinking: str = field(default="", compare=False)
    """Only another program's request has any. Some templates write it into the prompt."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file's text, or a picture in base64."""

    name: str
    kind: Literal["text", "image"]
    content: str
    as_passages: bool = False
    """It stands as a short line in its turn. Requests quote the parts relevant to their draft."""


@dataclass(frozen=True, slots=True)
class Draft:
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    steps: tuple["Message", ...] = ()
    """The calls and results that have followed this message, if it continues an open turn."""

    @property
    def blank(self) -> bool:
        return not (self.attachments or self.steps or self.text.strip())

    @property
    def passage_files(self) -> tuple[Attachment, ...]:
        return tuple(file for file in self.attachments if file.as_passages)

    def as_passages(self, on: bool) -> "Draft":
        """With its text files marked to go as passages, or whole."""
        files = (
            replace(file, as_passages=on)
            if file.kind == "text" and file.as_passages != on
            else file
            for file in self.attachments
        )
        return replace(self, attachments=tuple(files))


@dataclass(frozen=True, slots=True)
class Usage:
    """What a call cost. A figure that the server did not give is `None`, never zero."""

    predicted: int | None = None
    exact: bool = False
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    """The part of the prompt that the server did not have to read again."""
    reply_tokens: int | None = None
    first_token_s: float | None = None
    load_s: float | None = None
    read_s: float | None = None
    write_s: float | None = None
    total_s: float | None = None
    full_tokens: int | None = None
    """What `full` would have sent instead."""
    limit: Limit | None = None
    limit_tokens: int | None = None
    """The size of the limit that the reply reached, if it ran out of room."""

    @property
    def read_tokens(self) -> int | None:
        if self.prompt_tokens is None or self.cached_tokens is None:
            return None
        return max(self.prompt_tokens - self.cached_tokens, 0)

    @property
    def limit_reached(self) -> str:
        """In words, what ended a reply that ran out of room. Older replies do not record it."""
        if not (self.limit and self.limit_tokens):
            return "it reached the reply limit or the context limit"
        return {
            "max_reply": "it reached the reply limit of {:,} tokens",
            "window": "the request and the reply filled the context limit of {:,} tokens",
            "server": "the server's own limit ended it after {:,} tokens",
        }[self.limit].format(self.limit_tokens)

    @property
    def tokens_per_second(self) -> float | None:
        return self.reply_tokens / self.write_s if self.reply_tokens and self.write_s else None


@dataclass(frozen=True, slots=True)
class Message:
    id: int
    parent_id: int | None
    role: Role
    content: str
    created: float = 0.0
    state: State = "complete"
    pinned: bool = False
    excluded: bool = False
    thinking: str = ""
    model: str | None = None
    strategy: str | None = None
    call_id: int | None = None
    usage: Usage | None = None
    attachments: tuple[Attachment, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_name: str = ""
    tool_call_id: str = ""
    is_output: bool = False
    """It has the user's role, but a program wrote it: a command's output, or a reminder."""
    sends_thinking: bool = False
    """Its `thinking` goes into the prompt. Only another program's request has such a message."""

    @property
    def opens_turn(self) -> bool:
        """Whether it is the user's own."""
        return self.role == "user" and not self.is_output

    @property
    def as_draft(self) -> Draft:
        return Draft(self.content, self.attachments)


@dataclass(frozen=True, slots=True)
class Note:
    """Text pinned to a chat without being one of its messages."""

    id: int
    text: str
    project: str | None = None
    """For a note of `/remember`, its project. That is empty if the note is for every chat."""


@dataclass(frozen=True, slots=True)
class Chat:
    id: str
    name: str
    named: bool = False
    """The user gave the name, so no automatic title replaces it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    head_id: int | None = None
    """The last message of the current branch."""
    draft: str = ""
    created: float = 0.0
    updated: float = 0.0
    project: str = ""
    """Empty if it is in none."""


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that was said, word for word, and how much it is worth keeping."""

    turn: int
    text: str
    weight: float
    follows: str = ""
    """The text of the earlier statement whose subject it is on."""


@dataclass(frozen=True, slots=True)
class Summary:
    """Stands for every turn up to `last_id`, on branches that descend from that message."""

    id: int
    last_id: int
    gist: str = ""
    facts: tuple[Fact, ...] = ()
    edit: str = ""
    """The user's own text. Later folds carry it on unchanged."""
    source: Literal["model", "extracts", "user"] = "model"
    remark: str = ""
    """Why the gist is extracts, or how much of the chat the model did not read."""
    without: tuple[int, ...] = ()
    """The messages that were excluded when it was written, in order."""


class PassageId(NamedTuple):
    message_id: int
    file: int
    """0 for the message's own text, or else which of its attachments, from 1."""
    number: int


@dataclass(frozen=True, slots=True)
class Postings:
    """Where some terms appear among passages. A passage's length is its number of terms."""

    passages: int
    mean_length: float
    frequency: Mapping[str, int]
    found: Mapping[str, Sequence[tuple[PassageId, int]]]
    """Passages with their lengths. For a very common term, only the newest."""


@dataclass(frozen=True, slots=True)
class Match:
    """A passage that is relevant to the draft. A higher score is a better match."""

    passage: PassageId
    score: float
    words: tuple[str, ...] = ()
    """The draft's words that it has."""
    reason: str = ""
    """Why it counts, if not for its words."""
    is_sure: bool = True
    """If not, it may only be the best of many passages that have nothing to do with the draft."""


class Count(NamedTuple):
    """A request's tokens, and how they are known."""

    tokens: int
    why_estimated: str = ""
    """Empty if the count is exact."""
    prompt: str | None = None
    """The server's own text for the request, if that is known."""


@dataclass(frozen=True, slots=True)
class Source:
    """Where a block comes from."""

    message: int | None = None
    """The position of its message, in the branch or in a client's list."""
    turn: int | None = None
    file: str = ""
    span: tuple[int, int] | None = None
    """A passage's characters in its text, or the positions of a run of messages."""
    chat: str = ""
    """For a passage from another chat of the project, that chat's id."""
    message_id: int | None = None
    """For such a passage, its message's id."""


@dataclass(frozen=True, slots=True)
class BlockRecord:
    """A `Block` as it is stored with a call."""

    kind: Kind
    label: str
    tokens: int
    text: tuple[int, int] | str = ""
    """A range of the request's text, or else the text itself."""
    status: Status = "sent"
    source: Source = Source()
    reason: str = ""
    words: tuple[str, ...] = ()
    followers: tuple[int, ...] = ()
    """The tokens of each plain message that comes next. The request has the rest of its block."""


@dataclass(frozen=True, slots=True)
class Call:
    """One request that went to the server. The store rebuilds its body from `id`."""

    id: int
    kind: CallKind
    path: str
    model: str
    strategy: str
    window: int
    created: float
    usage: Usage
    blocks: tuple[BlockRecord, ...] = ()
    """Empty unless it asked for a reply."""


@dataclass(frozen=True, slots=True)
class Trim:
    """What a strategy did to another program's request."""

    origins: tuple[int | None, ...]
    """For each item of the new list of messages, its index in the client's. `None` if it is new."""
    statuses: tuple[Status, ...]
    """For each message of the client's request."""
    added: tuple[BlockRecord, ...] = ()
    """The summary and the passages."""
