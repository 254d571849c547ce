"""The passages of a branch and of its project's other chats, found by their ids."""

from collections.abc import Sequence

from ctxchat.context.history import History
from ctxchat.context.project import OtherChat
from ctxchat.context.recall.splitting import Passage, split
from ctxchat.core.records import Attachment, Message, PassageId


class Library:
    def __init__(self, history: History) -> None:
        self.history = history
        self._elsewhere = history.memo("other chats", _places, history)
        self._passages = history.memo("passages", dict[tuple[int, int], tuple[Passage, ...]])
        self._neighbours = history.memo("neighbours", dict[tuple[PassageId, int], PassageId | None])

    @property
    def messages(self) -> Sequence[Message]:
        """The other chats' messages, and then this chat's."""
        others = (message for chat in self.history.project for message in chat.messages)
        return self.history.memo("every message", lambda: (*others, *self.history.messages))

    def holds(self, message_id: int) -> bool:
        """Whether the message may be quoted: it is on a current branch, and not excluded."""
        index = self.history.position.get(message_id)
        return message_id in self._elsewhere if index is None else self.history.is_live(index)

    def other_chat(self, id_: PassageId) -> OtherChat | None:
        """`None` for a passage of this chat."""
        place = self._elsewhere.get(id_.message_id)
        return place[0] if place else None

    def message(self, id_: PassageId) -> Message:
        messages, index = self._place(id_)
        return messages[index]

    def messages_from(self, id_: PassageId, count: int) -> Sequence[Message]:
        """The passage's message, and those after it in its chat."""
        messages, index = self._place(id_)
        return messages[index : index + count]

    def moment(self, id_: PassageId) -> tuple[float, int]:
        """When its message was written. Chats may be imported in any order, so ids do not tell."""
        return self.message(id_).created if self.history.project else 0, id_.message_id

    def order(self, id_: PassageId) -> tuple[tuple[float, int], PassageId]:
        return self.moment(id_), id_

    def turn(self, id_: PassageId) -> int:
        """For a passage of this chat."""
        return self.history.turn_at(self.history.position[id_.message_id]).number

    def source(self, id_: PassageId) -> tuple[str, str]:
        """The whole text that the passage is a part of, and its file's name if it has one."""
        message = self.message(id_)
        file = message.attachments[id_.file - 1] if id_.file else None
        return (file.content, file.name) if file else (message.content, "")

    def siblings(self, id_: PassageId) -> tuple[Passage, ...]:
        if (found := self._passages.get(key := id_[:2])) is None:
            found = self._passages[key] = split(*self.source(id_))
        return found

    def passages_of(self, message: Message) -> list[PassageId]:
        """Those of its files and then of its text, as the model reads them."""
        files = [n for n, file in enumerate(message.attachments, 1) if file.kind == "text"]
        firsts = [PassageId(message.id, n, 0) for n in (*files, 0) if self.holds(message.id)]
        return [id_._replace(number=n) for id_ in firsts for n in range(len(self.siblings(id_)))]

    def text_files(self) -> dict[tuple[int, int], Attachment]:
        """Those that may be quoted, oldest first, by their message's id and their number in it."""
        held = (PassageId(m.id, 0, 0) for m in self.messages if m.attachments and self.holds(m.id))
        return {
            (id_.message_id, number): file
            for id_ in sorted(held, key=self.moment)
            for number, file in enumerate(self.message(id_).attachments, 1)
            if file.kind == "text"
        }

    def exists(self, id_: PassageId) -> bool:
        return self.holds(id_.message_id) and id_.number < len(self.siblings(id_))

    def is_users(self, id_: PassageId) -> bool:
        """Whether the user wrote it: it is no reply, tool output or file."""
        return not id_.file and self.message(id_).opens_turn

    def is_remark(self, id_: PassageId) -> bool:
        """Whether it is the whole of a short message of the user's."""
        return self.is_users(id_) and len(self.siblings(id_)) == 1

    def text(self, id_: PassageId) -> str:
        passage = self.siblings(id_)[id_.number]
        return self.source(id_)[0][passage.start : passage.stop]

    def neighbour(self, id_: PassageId, step: int) -> PassageId | None:
        """The passage just before (-1) or after (1). A message's go on into the next message."""
        if (key := (id_, step)) not in self._neighbours:
            self._neighbours[key] = self._find_neighbour(id_, step)
        return self._neighbours[key]

    def _find_neighbour(self, id_: PassageId, step: int) -> PassageId | None:
        if 0 <= id_.number + step < len(self.siblings(id_)):
            return PassageId(id_.message_id, id_.file, id_.number + step)
        messages, index = self._place(id_)
        if id_.file or not 0 <= index + step < len(messages):
            return None
        other = PassageId(messages[index + step].id, 0, 0)
        if not self.exists(other):
            return None
        return other if step > 0 else other._replace(number=len(self.siblings(other)) - 1)

    def _place(self, id_: PassageId) -> tuple[Sequence[Message], int]:
        if place := self._elsewhere.get(id_.message_id):
            return place[0].messages, place[1]
        return self.history.messages, self.history.position[id_.message_id]


def _places(history: History) -> dict[int, tuple[OtherChat, int]]:
    """Where the other chats' messages are. Of a message and its copies in forks, one counts."""
    if not history.project:
        return {}
    places: dict[int, tuple[OtherChat, int]] = {}
    seen = {(m.created, m.content, m.attachments) for m in history.messages}
    for chat in history.project:
        keys = [(m.created, m.content, m.attachments) for m in chat.messages]
        places |= {chat.messages[i].id: (chat, i) for i, key in enumerate(keys) if key not in seen}
        seen.update(keys)
    return places
