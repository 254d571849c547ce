"""llm's `logs.db`. Older versions wrote `responses`; newer ones write a tree of `messages`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text
from ctxchat.transfer.importing.foreign import ForeignChat, Node, UnparsedChat
from ctxchat.transfer.importing.formats import llm_log
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.sqlite import ForeignDatabase
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, as_time, json_column

TABLES = frozenset({"conversations", "responses"})

# The tables that add to a response, and the field of an exchange that each fills.
_EXTRAS = {
    "prompt_fragments": "prompt_fragments",
    "system_fragments": "system_fragments",
    "prompt_attachments": "attachments",
    "tool_calls": "tool_calls",
    "tool_results": "tool_results",
    "tool_responses": "tools",
}


def chats(database: ForeignDatabase) -> Iterator[UnparsedChat]:
    log = _Log(database)
    for key, name in log.names.items():
        yield UnparsedChat(name or key, partial(log.read, key))


class _Log:
    def __init__(self, database: ForeignDatabase) -> None:
        self._database = database
        self._tables = database.tables()
        self._responses = self._grouped("responses", "conversation_id", "id")
        self._extras = {table: self._grouped(table, "response_id", "rowid") for table in _EXTRAS}
        self._threads = {row["id"]: row for row in self._all("threads")}
        self._turns = self._grouped("turns", "thread_id", "id")
        self._turn_tools = self._grouped("turn_tools", "turn_id", "rowid")
        self._result_files = self._grouped("tool_results_attachments", "tool_result_id", "rowid")
        # A conversation that was continued after an upgrade is in both, under one id.
        named = [*self._threads.values(), *self._all("conversations")]
        self.names = dict.fromkeys(self._responses, "")
        self.names.update({row["id"]: as_text(row["name"]) for row in named})

    def read(self, key: str) -> ForeignChat:
        exchanges = [self._exchange(row_id) for row_id in self._responses.get(key, ())]
        chat = llm_log.read(exchanges) if exchanges else ForeignChat()
        chat.title = self.names[key]
        if key in self._threads:
            self._add_thread(chat, self._threads[key])
        return chat

    def _exchange(self, row_id: int) -> JsonObject:
        exchange = self._row("responses", "rowid", row_id)
        for table, name in _EXTRAS.items():
            ids = self._extras[table].get(exchange["id"], ())
            exchange[name] = [self._resolved(table, each) for each in ids]
        for result in exchange["tool_results"]:
            ids = self._result_files.get(as_text(result["id"]), ())
            result["attachments"] = [self._resolved("tool_results_attachments", n) for n in ids]
        return exchange

    def _resolved(self, table: str, row_id: int) -> JsonObject:
        """A row, or the one that it points at if its table only links two others."""
        row = self._row(table, "rowid", row_id)
        for name in ("fragment", "attachment", "tool"):
            if f"{name}_id" in row and "name" not in row:
                return self._row(f"{name}s", "id", row[f"{name}_id"])
        return row

    def _add_thread(self, chat: ForeignChat, thread: JsonObject) -> None:
        turns = [self._row("turns", "rowid", each) for each in self._turns.get(thread["id"], ())]
        for turn in turns:
            ids = self._turn_tools.get(turn["id"], ())
            llm_log.add_request(chat, turn, [self._resolved("turn_tools", each) for each in ids])
        # A thread repeats the older tables' messages that it continues.
        older = {_identity(node.parent, node): key for key, node in chat.nodes.items()}
        keys: dict[str | None, Any] = {None: None}
        for turn in [*turns, thread]:
            tip = turn["tip_message_hash"]
            for row in self._new_ancestors(tip, keys):
                last = keys.get(row["parent_hash"])
                for number, node in enumerate(self._nodes(chat, row, turn)):
                    if node.role == "system":
                        chat.add_system(node.text)
                        continue
                    key = older.get(_identity(last, node), (row["hash"], number))
                    chat.nodes.setdefault(key, node._replace(parent=last))
                    last = key
                keys[row["hash"]] = last
            chat.head = keys.get(tip, chat.head)

    def _new_ancestors(self, key: str | None, known: dict[str | None, Any]) -> list[JsonObject]:
        rows: dict[str | None, JsonObject] = {}
        while key not in known and key not in rows and (row := self._row("messages", "hash", key)):
            rows[key] = row
            key = row["parent_hash"]
        return list(reversed(rows.values()))

    def _nodes(self, chat: ForeignChat, row: JsonObject, turn: JsonObject) -> list[Node]:
        model, time = as_text(turn.get("model")), as_time(turn["datetime_utc"])
        builder = NodeBuilder(chat, as_text(row["role"]), model, time)
        sql = "SELECT * FROM parts WHERE message_hash = ? ORDER BY position"
        for part in self._database.rows(sql, row["hash"]):
            payload = as_object(json_column(part["payload"]))
            if part["type"] == "attachment":
                llm_log.add_attachment(builder, self._attachment(payload.get("attachment")))
            elif part["type"] == "tool_call":
                call_id = payload.get("tool_call_id")
                builder.call(payload.get("name"), payload.get("arguments"), call_id)
            elif part["type"] == "tool_result":
                files = [self._attachment(each) for each in as_list(payload.get("attachments"))]
                llm_log.add_result(builder, payload | {"attachments": files})
            else:
                add = builder.think if part["type"] == "reasoning" else builder.text
                add(as_text(part["text"]) or self._text(payload))
        return builder.nodes()

    def _attachment(self, reference: object) -> JsonObject:
        return self._row("attachments", "id", as_object(reference).get("id"))

    def _text(self, payload: JsonObject) -> str:
        pieces = [
            piece.get("literal")
            or self._row("fragments", "id", piece.get("fragment")).get("content")
            for piece in map(as_object, as_list(payload.get("text_ref")))
        ]
        return "".join(map(as_text, [payload.get("text"), *pieces]))

    def _all(self, table: str) -> list[JsonObject]:
        return self._database.rows(f"SELECT * FROM {table}") if table in self._tables else []

    def _row(self, table: str, column: str, value: object) -> JsonObject:
        rows = self._database.rows(f"SELECT * FROM {table} WHERE {column} = ?", value)
        return rows[0] if rows else {}

    def _grouped(self, table: str, column: str, order: str) -> dict[str, list[int]]:
        """Row ids by a column's value. llm has no index on most of these columns."""
        groups = defaultdict(list)
        if table in self._tables:
            sql = f"SELECT rowid AS row_id, {column} AS owner FROM {table} ORDER BY {order}"
            for row in self._database.rows(sql):
                groups[as_text(row["owner"])].append(row["row_id"])
        return groups


def _identity(parent: Hashable, node: Node) -> Hashable:
    return parent, node.role, node.text, tuple(call.name for call in node.tool_calls)
