"""The terms of each message's passages, saved so that a chat is indexed only once."""

import json
from collections.abc import Mapping

from ctxchat.context.recall.terms import INDEX_VERSION
from ctxchat.store.database import Repository


class MessageTerms(Repository):
    async def of_chat(self, chat_id: str) -> dict[int, str]:
        """By message id, oldest first."""
        rows = await self._db.rows(
            "SELECT id, terms FROM messages JOIN message_terms ON message_id = id"
            " WHERE chat_id = ? AND version = ? ORDER BY id",
            [chat_id, INDEX_VERSION],
        )
        return {row[0]: row[1] for row in rows}

    async def save(self, terms: Mapping[int, str]) -> None:
        """A message that has been deleted meanwhile is passed over."""
        await self._db.run(
            "INSERT OR REPLACE INTO message_terms SELECT messages.id, ?, value"
            " FROM json_each(?) JOIN messages ON messages.id = CAST(key AS INTEGER)",
            [INDEX_VERSION, json.dumps(terms, ensure_ascii=False)],
        )
