"""`/why`: the answer, its places, and what can be done about each."""

from collections.abc import Awaitable, Callable
from functools import partial

from ctxchat.chat.why import ask_why, bring_back, pin, pin_note
from ctxchat.context.why import Mention, Why
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands.projects import visit
from ctxchat.ui.dialogs.dialog import Ask
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.dialogs.why import WhyDialog, ask_phrase, excerpt
from ctxchat.ui.widgets.options import Option

Choice = Callable[[], Awaitable[bool]]
"""What an option does. It returns whether the request has changed."""


async def why(ui: ChatUI, argument: str) -> None:
    session = ui.session
    await session.conversation.check_exists()
    phrase = argument or await ui.ask(ask_phrase())
    if not phrase:
        return
    answer = await ask_why(session, phrase, ui.composer.draft)
    focus, mentions = answer.focus, answer.findings
    options: list[Option[Choice | None]] = []
    if answer.remedy and answer.remedy != "pin":
        label = (
            "Let that turn back in" if answer.remedy == "include" else f"Switch to {answer.remedy}"
        )
        options.append(Option(partial(_bring_back, ui, answer), label, "brings it back"))
    if focus:
        options += _options_for(ui, focus)
    else:
        options.append(Option(partial(_write_note, ui, phrase), "Pin a note", "sent every time"))
    if len(mentions) > 1:
        options.append(Option(partial(_browse, ui, answer), f"List all {len(mentions):,} places"))
    # With nothing to mend, Enter changes nothing.
    options.insert(len(options) if answer.remedy else 0, Option(None, "Close"))
    choice = await ui.ask(WhyDialog(f"Why: {phrase}", answer.text, mentions, focus, options))
    if choice and await choice():
        ui.say((await ask_why(session, phrase, ui.composer.draft)).text)


def _options_for(ui: ChatUI, mention: Mention) -> list[Option[Choice | None]]:
    async def pinned(with_reply: bool) -> bool:
        await pin(ui.session, mention, with_reply=with_reply)
        return True

    async def show() -> bool:
        if mention.chat:
            source = mention.place.block.source
            await visit(ui, source.chat, source.message_id)
        else:
            ui.show_message(mention.message_id)
        return False

    what = "that line, as a note" if mention.place.line or mention.chat else "that message"
    options: list[Option[Choice | None]] = [
        Option(partial(pinned, False), f"Pin {what}", "" if mention.chat else mention.where)
    ]
    if mention.reply:
        both: Option[Choice | None] = Option(partial(pinned, True), "Pin it with its reply")
        options.insert(0 if mention.sent and mention.reply_is_missing else 1, both)
    return [*options, Option(show, "Show where it was said")]


async def _bring_back(ui: ChatUI, answer: Why) -> bool:
    await bring_back(ui.session, answer)
    return True


async def _write_note(ui: ChatUI, phrase: str) -> bool:
    if text := await ui.ask(Ask("Pin a note", "What the model should know:", phrase)):
        await pin_note(ui.session, text)
    return bool(text)


async def _browse(ui: ChatUI, answer: Why) -> bool:
    rows = [
        Option(each, each.where, excerpt(each), aside="" if each.sent else "not sent", warns=True)
        for each in answer.findings
    ]
    if not (mention := await ui.ask(Picker("Places", among(rows)))):
        return False
    options = _options_for(ui, mention) if mention.message_id is not None or mention.chat else []
    options.append(Option(None, "Close"))
    choice = await ui.ask(WhyDialog(mention.where, mention.place.text, [mention], mention, options))
    return bool(choice and await choice())
