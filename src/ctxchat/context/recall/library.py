"""The passages of a branch, found by their ids."""

from dataclasses import dataclass

from ctxchat.context.history import History
from ctxchat.context.recall.splitting import Passage, split
from ctxchat.core.records import Message, PassageId


@dataclass(frozen=True)
class Library:
    history: History

    def holds(self, message_id: int) -> bool:
        """Whether the message is on this branch, and not excluded."""
        history, index = self.history, self.history.position.get(message_id)
        if index is None:
            return False
        return not history.excluded or history.turn_at(index).number not in history.excluded

    def message(self, id_: PassageId) -> Message:
        return self.history.messages[self.history.position[id_.message_id]]

    def turn(self, id_: PassageId) -> int:
        return self.history.turn_at(self.history.position[id_.message_id]).number

    def source(self, id_: PassageId) -> tuple[str, str]:
        """The whole text that the passage is a part of, and its file's name if it has one."""
        message = self.message(id_)
        file = message.attachments[id_.file - 1] if id_.file else None
        return (file.content, file.name) if file else (message.content, "")

    def siblings(self, id_: PassageId) -> tuple[Passage, ...]:
        return split(*self.source(id_))

    def passages_of(self, message: Message) -> list[PassageId]:
        """Those of its files and then of its text, as the model reads them."""
        files = [n for n, file in enumerate(message.attachments, 1) if file.kind == "text"]
        firsts = [PassageId(message.id, n, 0) for n in (*files, 0) if self.holds(message.id)]
        return [id_._replace(number=n) for id_ in firsts for n in range(len(self.siblings(id_)))]

    def exists(self, id_: PassageId) -> bool:
        return self.holds(id_.message_id) and id_.number < len(self.siblings(id_))

    def text(self, id_: PassageId) -> str:
        passage = self.siblings(id_)[id_.number]
        return self.source(id_)[0][passage.start : passage.stop]

    def neighbour(self, id_: PassageId, step: int) -> PassageId | None:
        """The passage just before (-1) or after (1). A message's go on into the next message."""
        if 0 <= id_.number + step < len(self.siblings(id_)):
            return PassageId(id_.message_id, id_.file, id_.number + step)
        index = self.history.position[id_.message_id] + step
        if id_.file or not 0 <= index < len(self.history.ids):
            return None
        other = PassageId(self.history.ids[index], 0, 0)
        if not self.exists(other):
            return None
        return other if step > 0 else other._replace(number=len(self.siblings(other)) - 1)
