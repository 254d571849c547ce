"""`/why`: the answer, its places, and what can be done about each."""

from dataclasses import dataclass
from functools import partial

from ctxchat.chat.remedies import Remedy, apply, pin_note, remedies
from ctxchat.chat.why import ask_why, plan_again, why_in, why_in_reply
from ctxchat.context.mentions import Mention
from ctxchat.context.plan import Plan
from ctxchat.context.why import Why
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Message
from ctxchat.core.words import searchable
from ctxchat.ui.chat_ui import ChatUI
from ctxchat.ui.commands import cause
from ctxchat.ui.commands.projects import visit
from ctxchat.ui.commands.turn import regenerate
from ctxchat.ui.dialogs.dialog import Ask
from ctxchat.ui.dialogs.picker import Picker, among
from ctxchat.ui.dialogs.why import Choice, WhyDialog, ask_phrase, excerpt
from ctxchat.ui.widgets.options import Option

MAX_REMEDIES = 3


async def why(ui: ChatUI, argument: str) -> None:
    session = ui.session
    await session.conversation.check_exists()
    await session.conversation.load()
    reply = _reply_in_question(ui)
    if reply and (plan := await plan_again(session, reply)):
        await _Inquiry(ui, argument, plan, reply).open()
    elif phrase := argument or await ui.ask(ask_phrase()):
        await _Inquiry(ui, phrase, await session.plan(ui.composer.draft)).open()


def _reply_in_question(ui: ChatUI) -> Message | None:
    """The selected reply, or the one that ends the chat unless a new message is being written."""
    messages, selected = ui.session.conversation.messages, ui.transcript.selected
    message = next((m for m in reversed(messages) if selected in (None, m.id)), None)
    if not message or message.role != "assistant":
        return None
    if message is messages[-1] and ui.busy:
        raise CtxchatError("A reply is still being written.", "Wait for it, or stop it.")
    return message if selected or ui.composer.draft.blank else None


@dataclass(frozen=True)
class _Inquiry:
    """One `/why`. It is about the request behind `reply`, or else about the next one."""

    ui: ChatUI
    phrase: str
    plan: Plan
    """What would ask for the reply again, or else the next request."""
    reply: Message | None = None

    async def open(self) -> None:
        session, reply, phrase = self.ui.session, self.reply, self.phrase
        if reply:
            answer = await why_in_reply(session, phrase, reply, self.plan)
            title = f"Why this reply, in turn {session.conversation.turn_of(reply.id).number}"
        else:
            answer, title = await why_in(session, phrase, self.plan), "Why"
        focus, mentions = answer.focus, answer.findings
        is_missing = focus.is_missing if focus else not phrase and answer.is_trimmed
        fixes = await self._remedies(focus) if is_missing or (focus and not reply) else []
        is_said = reply and phrase and searchable(phrase) in searchable(reply.content)
        others: list[Choice] = []
        if reply:
            label = "Look for another phrase" if phrase else "Look for a phrase that it missed"
            others.append(Option(self._ask_again, label, key="f"))
            find = partial(cause.find, self.ui, reply, phrase)
            label = "Find the cause of its words, by experiment"
            others.insert(0 if is_said else 1, Option(find, label, key="c"))
        if focus:
            others.append(Option(partial(self._show, focus), "Show where it was said", key="s"))
        elif phrase and not (answer.present or is_said):
            others.append(Option(self._write_note, "Pin a note that tells it", key="n"))
        if len(mentions) > 1:
            label = f"List all {len(mentions):,} places"
            others.append(Option(partial(self._browse, answer), label, key="l"))
        # Enter changes the chat only if the phrase is known to be missing.
        if reply:
            options = [*fixes, *others] if phrase and not is_said else [*others, *fixes]
        else:
            close: Choice = Option(None, "Close", key="q")
            options = [*fixes, *others, close] if is_missing else [close, *fixes, *others]
        title += f": {phrase}" if phrase else ""
        await self._choose(title, answer, options, has_fixes=bool(fixes))

    async def _choose(
        self, title: str, answer: Why, options: list[Choice], *, has_fixes: bool
    ) -> None:
        hint = "a number applies it and answers again" if has_fixes and self.reply else ""
        if choice := await self.ui.ask(WhyDialog(title, answer, options, hint)):
            await choice()

    async def _remedies(self, mention: Mention | None) -> list[Choice]:
        found = (await remedies(self.ui.session, mention, self.plan))[:MAX_REMEDIES]
        return [
            Option(partial(self._apply, each), each.label, key=str(number), aside=each.price)
            for number, each in enumerate(found, 1)
        ]

    async def _apply(self, remedy: Remedy) -> None:
        await apply(self.ui.session, remedy)
        await self._follow_up()

    async def _write_note(self) -> None:
        question = Ask("Pin a note", "What the model should know:", self.phrase)
        if text := await self.ui.ask(question):
            await pin_note(self.ui.session, text)
            await self._follow_up()

    async def _follow_up(self) -> None:
        ui = self.ui
        if self.reply:
            ui.transcript.select(self.reply.id)
            await regenerate(ui, "")
        else:
            ui.say((await ask_why(ui.session, self.phrase, ui.composer.draft)).text)

    async def _ask_again(self) -> None:
        if phrase := await self.ui.ask(ask_phrase()):
            await _Inquiry(self.ui, phrase, self.plan, self.reply).open()

    async def _show(self, mention: Mention) -> None:
        if mention.chat:
            source = mention.place.block.source
            await visit(self.ui, source.chat, source.message_id)
        else:
            question = self.reply.parent_id if self.reply else None
            self.ui.show_message(mention.message_id or question)

    async def _browse(self, answer: Why) -> None:
        rows = [
            Option(m, m.where, excerpt(m), aside="" if m.sent else "not sent", warns=True)
            for m in answer.findings
        ]
        if not (mention := await self.ui.ask(Picker("Places", among(rows)))):
            return
        fixes = await self._remedies(mention)
        options = list(fixes)
        if mention.message_id is not None or mention.chat:
            options.append(Option(partial(self._show, mention), "Show where it was said", key="s"))
        options.append(Option(None, "Close", key="q"))
        alone = Why(mention.sent, mention.place.text, (mention,), mention)
        await self._choose(mention.where, alone, options, has_fixes=bool(fixes))
