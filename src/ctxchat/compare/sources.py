"""Finding a scenario by what the user typed: a built-in name, a file or a stored chat."""

import os
from pathlib import Path

from ctxchat.compare.files import read_scenario
from ctxchat.compare.scenario import Scenario, ScenarioTurn
from ctxchat.context.history import split_turns
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Chat, Draft
from ctxchat.store.store import Store

_FOLDER = Path(__file__).with_name("scenarios")


def built_in() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


async def find_scenario(spec: str, paths: Paths) -> Scenario:
    if spec in built_in():
        return read_scenario(_FOLDER / f"{spec}.toml")
    if os.path.lexists(spec) and not Path(spec).is_dir():
        return read_scenario(Path(spec))
    if paths.database.exists():
        store = await Store.open(paths.database)
        try:
            if chat := await store.chats.find(spec):
                return await _from_chat(store, chat)
        finally:
            await store.close()
    if spec.lower() in built_in():
        return await find_scenario(spec.lower(), paths)
    raise UsageError(
        f"There is no scenario, file or chat named {spec!r}. "
        f"Built in: {', '.join(built_in())}. For your chats, see `ctxchat list`."
    )


async def _from_chat(store: Store, chat: Chat) -> Scenario:
    """The user's side of the current branch, with the chat's settings, pins and exclusions."""
    messages = await store.messages.branch(chat.head_id)
    notes = [note.text for note in await store.notes.of_chat(chat.id)]
    turns = []
    for turn in split_turns(messages):
        own = messages[turn.start : turn.stop]
        if any(message.excluded for message in own):
            continue
        for message in own:
            draft = Draft(message.content, message.attachments)
            if message.role == "user" and not draft.blank:
                turns.append(ScenarioTurn(draft, pin=message.pinned))
            elif message.pinned:
                # The model answers anew, so the pinned reply can go only as a note.
                notes.append(message.content)
    if not turns:
        raise CtxchatError(f"The chat {chat.name!r} has no message to send. Choose another.")
    settings = {name: value for name, value in chat.settings.items() if name != "strategy"}
    return Scenario(chat.name, tuple(turns), settings=settings, notes=tuple(notes))
