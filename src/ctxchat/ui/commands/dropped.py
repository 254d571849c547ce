"""Files that are dropped on the terminal, which pastes or types their paths."""

from contextlib import suppress

from ctxchat.core.display import counted, some_of
from ctxchat.transfer.attachments.sources import Source
from ctxchat.ui import shell_text, slash
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import files
from ctxchat.ui.dialogs.dialog import Choose
from ctxchat.ui.widgets.options import Option

MAX_CHARACTERS = 20_000


def paths_in(text: str) -> list[str]:
    """The paths, if the text is nothing but full paths that exist: bare, quoted or `file://`."""
    if len(text) > MAX_CHARACTERS:
        return []
    readings = [text.strip().splitlines()]
    with suppress(ValueError):  # An open quote, which is then part of a name.
        readings.append(shell_text.words(text))
    return next((paths for paths in readings if paths and all(map(_is_full_path, paths))), [])


def _is_full_path(typed: str) -> bool:
    """A name at the root, such as /home, is more likely the start of a command or of a path."""
    source = Source.parse(typed)
    plain = not (source.glob or source.lines or typed.startswith("~"))
    return plain and source.path.is_absolute() and len(source.path.parts) > 2 and source.exists


def paste(ui: ChatUI, text: str) -> None:
    """Paste into the composer. Paths are offered, unless they go on from a word or a command."""
    composer = ui.composer
    composer.focus()
    apart = not composer.before_cursor[-1:].strip() and not slash.parse(ui.keymap, composer.text)
    if apart and (paths := paths_in(text)):
        ui.start_command(_offer_pasted(ui, text, paths), "/attach")
    else:
        composer.paste(text)


async def _offer_pasted(ui: ChatUI, text: str, paths: list[str]) -> None:
    if await _wants_attached(ui, paths):
        await files.attach_paths(ui, paths, None)
    else:
        ui.composer.paste(text)
        ui.doubted_text = ui.composer.value


async def offer_draft(ui: ChatUI, paths: list[str]) -> None:
    """For a draft of nothing but paths, since some terminals type them and do not paste."""
    if await _wants_attached(ui, paths):
        await files.attach_paths(ui, paths, None)
        if paths_in(ui.composer.value) == paths:
            ui.composer.set_value("")
    else:
        ui.doubted_text = ui.composer.value
        ui.say("Enter sends it as text.")


async def _wants_attached(ui: ChatUI, paths: list[str]) -> bool:
    what, them = (counted(len(paths), "file"), "them") if paths[1:] else ("this", "it")
    options = [
        Option(True, f"Attach {them}", "the model gets the contents", "a"),
        Option(False, "Keep as text", "the model gets only the path", "t"),
    ]
    names = some_of([Source.parse(path).path.name for path in paths])
    return bool(await ui.ask(Choose[bool](f"Attach {what}?", names, options)))
