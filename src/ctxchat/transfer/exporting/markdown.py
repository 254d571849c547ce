"""The current branch as a Markdown document, in which no message can act on the page."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from ctxchat.context.history import split_turns
from ctxchat.core.display import fenced, markdown_escaped, one_line
from ctxchat.core.records import Chat, Message
from ctxchat.core.title import title_for
from ctxchat.core.tools import tools_in
from ctxchat.store.whole_chat import Archive

if TYPE_CHECKING:
    from markdown_it.token import Token

_STATES = {
    "streaming": "unfinished",
    "stopped": "stopped",
    "length": "ran out of room",
    "cut_off": "cut off",
}
_SPEAKER = re.compile(
    r"(user|assistant|tool result|tools offered|system prompt|pinned note)\b", re.IGNORECASE
)
_NAME_SUFFIX = re.compile(r"( \((fork|\d+)\))+$")
_FILE_LINE = re.compile(r"^.+? line \d+: ")
"""How a note that `/why` pinned from a file starts."""
_ACTIVE_TOKENS = {"html_block", "html_inline", "image"}
_PROSE_TOKENS = {"paragraph_open", "paragraph_close", "inline", "text", "code_inline", "fence"}
# Parsing a huge paste would take seconds, and it reads no worse in a code block.
_MAX_PARSED_LENGTH = 100_000


def excluded_turns(branch: Sequence[Message]) -> list[Sequence[Message]]:
    turns = (branch[turn.start : turn.stop] for turn in split_turns(branch))
    return [turn for turn in turns if any(message.excluded for message in turn)]


def write(archive: Archive, *, without_excluded: bool = False) -> str:
    """The document's text."""
    chat, branch = archive.chat, archive.branch(archive.chat.head_id)
    title, notes, shown = chat.name, archive.notes, branch
    skipped = excluded_turns(branch) if without_excluded else []
    if without_excluded:
        skipped_ids = {message.id for turn in skipped for message in turn}
        hidden = [m for m in archive.messages if m.excluded or m.id in skipped_ids]
        shown = [message for message in branch if message.id not in skipped_ids]
        notes = tuple(note for note in notes if not any(_quotes(note, m) for m in hidden))
        if any(_gave_title(message, chat) for message in hidden):
            title = title_for(shown[0]) if shown else "Chat"
    blocks = [f"# {markdown_escaped(title)}"]
    if system := chat.settings.get("system"):
        blocks += ["## System prompt", _body(system, formatted=False)]
    if tools := tools_in(chat.settings.get("tools")):
        blocks += ["## Tools offered", _fenced("\n".join(tool.definition for tool in tools))]
    for note in notes:
        blocks += ["## Pinned note", _body(note, formatted=False)]
    for message in shown:
        blocks += _message(message)
    if skipped:
        blocks += ["---", f"*Excluded turns that are left out: {len(skipped):,}.*"]
    if left_out := len(archive.notes) - len(notes):
        blocks += [
            "---",
            f"*Pinned notes that quote an excluded turn and are left out: {left_out:,}.*",
        ]
    if others := len(archive.messages) - len(branch):
        blocks += ["---", f"*Messages on other branches: {others:,}. The JSON export has them.*"]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _gave_title(message: Message, chat: Chat) -> bool:
    """Whether the chat's name was made from this message.

    A fork and an imported chat count as named by the user, though their names are copied.
    """
    if message.parent_id is None and not chat.named:
        return True
    stem = _NAME_SUFFIX.sub("", chat.name)
    words = stem.rstrip(".…")
    opening = one_line(message.content[:1000], 1000)
    return stem == title_for(message) or (bool(words) and opening.startswith(words))


def _quotes(note: str, message: Message) -> bool:
    """Whether a pinned note is a passage of this message or of one of its files."""
    texts = [message.content, *(file.content for file in message.attachments)]
    passage = _FILE_LINE.sub("", note).strip("… ")
    return bool(passage) and any(passage in text for text in texts)


def _message(message: Message) -> Iterator[str]:
    marks = [
        message.tool_name,
        message.model,
        _STATES.get(message.state),
        "pinned" if message.pinned else None,
        "excluded" if message.excluded else None,
    ]
    speaker = "Tool result" if message.role == "tool" else message.role.title()
    yield " · ".join([f"## {speaker}", *map(markdown_escaped, filter(None, marks))])
    if message.thinking:
        yield from ("*Thinking:*", _fenced(message.thinking))
    for file in message.attachments:
        kind = "picture" if file.kind == "image" else "file"
        yield f"*Attached {kind}:* {markdown_escaped(file.name)}"
        if file.kind == "text":
            yield _fenced(file.content)
    if message.role == "tool":
        yield _fenced(message.content)
    else:
        yield _body(message.content, formatted=message.role == "assistant")
    for call in message.tool_calls:
        yield from (f"*Tool call:* {markdown_escaped(call.name)}", _fenced(call.arguments))


def _body(text: str, *, formatted: bool) -> str:
    """The text, unchanged, and in a code block if a viewer would not show it as it was meant.

    A model writes `formatted` Markdown on purpose. What a person typed should stay as typed.
    """
    if len(text) > _MAX_PARSED_LENGTH:
        return _fenced(text)
    found: dict[str, Any] = {}
    blocks = _parser()(f"{text}\n\nend", found)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    kinds = {token.type for token in tokens}
    swallows_the_rest = blocks[-1].type != "paragraph_close"
    poses_as_speaker = any(
        block.type == "heading_open" and _SPEAKER.match(blocks[n + 1].content)
        for n, block in enumerate(blocks)
    )
    altered = not formatted and (kinds - _PROSE_TOKENS or re.search(r"\\|&#?\w+;", text))
    unsafe = (
        kinds & _ACTIVE_TOKENS or found.get("references") or swallows_the_rest or poses_as_speaker
    )
    return _fenced(text) if unsafe or altered else text


@cache
def _parser() -> Callable[[str, dict[str, Any]], list["Token"]]:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse


def _fenced(text: str) -> str:
    return fenced(text, "text")
