"""The terms of each message's passages, saved so that a chat is indexed only once."""

import json
from collections.abc import Mapping, Sequence

from ctxchat.context.recall.terms import INDEX_VERSION
from ctxchat.store.database import Repository


class MessageTerms(Repository):
    async def of_messages(self, ids: Sequence[int]) -> dict[int, str]:
        rows = await self._db.rows(
            "SELECT message_id, terms FROM message_terms"
            " WHERE message_id IN (SELECT value FROM json_each(?)) AND version = ?",
            [json.dumps(ids), INDEX_VERSION],
        )
        return {row[0]: row[1] for row in rows}

    async def save(self, terms: Mapping[int, str]) -> None:
        """A message that has been deleted meanwhile is passed over."""
        await self._db.run(
            "INSERT OR REPLACE INTO message_terms SELECT messages.id, ?, value"
            " FROM json_each(?) JOIN messages ON messages.id = CAST(key AS INTEGER)",
            [INDEX_VERSION, json.dumps(terms, ensure_ascii=False)],
        )
