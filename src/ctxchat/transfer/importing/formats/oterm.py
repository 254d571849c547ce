"""oterm's `store.db`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ctxchat.backends.dialects.values import as_list, as_text
from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import ForeignChat, UnparsedChat
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.parameters import add_parameters, add_tools
from ctxchat.transfer.importing.formats.sqlite import ForeignDatabase
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, json_column

TABLES = frozenset({"chat", "message"})
_DEFAULT_KEEP_ALIVE = 5
"""In minutes. oterm writes it into every chat, where it would beat the user's config."""


def chats(database: ForeignDatabase) -> Iterator[UnparsedChat]:
    # There is no index on `chat_id`, so a query for each chat would read the table each time.
    ids = defaultdict(list)
    for row in database.rows("SELECT id, chat_id FROM message ORDER BY id"):
        ids[row["chat_id"]].append(row["id"])
    for row in database.rows("SELECT * FROM chat ORDER BY id"):
        read = partial(_read, database, row, ids[row["id"]])
        yield UnparsedChat(as_text(row.get("name")) or f"chat {row['id']}", read)


def _read(database: ForeignDatabase, row: JsonObject, message_ids: list[int]) -> ForeignChat:
    chat = ForeignChat(as_text(row.get("name")))
    chat.add_system(as_text(row.get("system")))
    if row.get("provider", "ollama") == "ollama":
        minutes = row.get("keep_alive")
        columns = {
            "format": row.get("format"),
            "keep_alive": None if minutes in (None, _DEFAULT_KEEP_ALIVE) else f"{minutes}m",
            "think": bool(row.get("thinking")) or None,
        }
        parameters = as_object(json_column(row.get("parameters")))
        chat.add_settings({"model": row["model"]})
        add_parameters(chat, parameters | columns)
    else:
        provider = one_line(as_text(row["provider"]), 40)
        chat.remark(f"its model and options, which are for {provider}, were left out")
    # oterm keeps neither calls nor results, and its newer versions only the names of the tools.
    add_tools(chat, json_column(row.get("tools")))
    for key in message_ids:
        [message] = database.rows("SELECT * FROM message WHERE id = ?", key)
        author = as_text(message["author"])
        # Early versions wrote these two names.
        role = {"me": "user", "ollama": "assistant"}.get(author, author)
        builder = NodeBuilder(chat, role, as_text(row["model"]))
        builder.text(as_text(message["text"]))
        for image in as_list(json_column(message.get("images"))):
            builder.file("", image)
        chat.append(builder.nodes())
    return chat
