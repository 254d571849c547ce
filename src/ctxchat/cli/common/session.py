"""Opening a chat for one command, and reading the files for its draft."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from ctxchat.chat.session import Session
from ctxchat.chat.workspace import Workspace
from ctxchat.cli.common.options import configured
from ctxchat.cli.common.output import say
from ctxchat.cli.common.piped import attaches_stdin, read_piped_file
from ctxchat.cli.common.projects import confirm_sharing
from ctxchat.cli.common.signals import stop_on_signals
from ctxchat.cli.common.status import StatusLine
from ctxchat.cli.common.store import with_store
from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment
from ctxchat.store.store import has_notes_for_every_chat
from ctxchat.store.unsaved_ask import last_unsaved_ask


def chosen_chat(name: str | None, resume: bool, project: str | None = None) -> str | None:
    """The name given with `--chat`, or with `--continue` the id of the chat last used."""
    if not resume:
        return name
    if name is not None:
        raise UsageError("Use only one of --chat and --continue.")
    recent = with_store(lambda store: store.chats.recent(1, project))
    start = "Start a saved chat with `ctxchat ask --new`"
    if not recent:
        raise CtxchatError("There is no chat to continue.", f"{start}.")
    if last_unsaved_ask(Paths.find()) > recent[0].updated:
        raise CtxchatError(
            "The last `ask` was not saved, so it cannot be continued.",
            f"{start}. For the older chat “{one_line(recent[0].name)}”, use --chat {recent[0].id}.",
        )
    say(f"ctxchat: Continuing “{one_line(recent[0].name)}”.")
    return recent[0].id


@asynccontextmanager
async def opened(
    name: str | None,
    flags: Mapping[str, Any],
    *,
    create: bool,
    sends: bool = False,
    new: bool = False,
    project: str | None = None,
    allow_remote: bool = False,
) -> AsyncIterator[tuple[Session, StatusLine, Workspace]]:
    """Open the named chat. Without a name, start one that is saved only if `new` is set.

    A stored chat joins `project` if the command `sends`. Otherwise that holds for this call alone.
    """
    saved = new or name is not None
    paths, config, settings = configured(flags)
    shares = not saved and (bool(project) or has_notes_for_every_chat(paths.database))
    workspace = await Workspace.open(paths, config, keep_chats=saved, reads_shared=shares)
    status = StatusLine(shows_bar=flags.get("wait_for_index", False))

    async def confirm(question: str) -> bool:
        status.clear()
        return allow_remote or confirm_sharing(question)

    workspace.shared.confirm = confirm
    workspace.listen(status.on_event)
    stop_on_signals()
    try:
        chats = workspace.store.chats
        stored = None if name is None else await (chats.find if create else chats.get)(name)
        session = (
            await workspace.session(stored, settings)
            if stored
            else workspace.create(name, settings, project or "")
        )
        if not sends:
            session.sharing.visiting = project
        elif project is not None and project.lower() != session.chat.project.lower():
            await session.conversation.set_project(project)
            where = f"the project “{project}”" if project else "no project"
            status.say(f"“{one_line(session.chat.name)}” is now in {where}.")
        yield session, status, workspace
    except asyncio.CancelledError:
        kept = " What was written so far is kept in the chat." if sends and saved else ""
        raise CtxchatError(f"Stopped.{kept}") from None
    finally:
        status.close()
        await workspace.close()


async def attachments(
    session: Session, typed: tuple[str, ...], encoding: str | None, piped: bytes | None = None
) -> tuple[Attachment, ...]:
    """The files of `--attach`. `piped` is standard input, if that is already read."""
    if not typed:
        return ()
    from ctxchat.transfer.attachments.gather import gather

    if piped is None and attaches_stdin(typed):
        piped = read_piped_file()
    await session.prepare()
    gathered = gather(typed, vision=session.model.info.vision, encoding=encoding, piped=piped)
    for remark in gathered.remarks:
        say(f"ctxchat: {remark}")
    return gathered.files
