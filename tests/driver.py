"""Using the app as a person does, through Pilot."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace

from textual import events

from ctxchat.core.paths import Paths
from ctxchat.store.store import Store
from ctxchat.ui.app import CtxchatApp
from ctxchat.ui.dialogs.picker import Picker
from ctxchat.ui.launch import Launch
from harness.chats import stored_chat

WIDE, SMALL = (140, 40), (80, 24)
PATIENCE = 30


class Driver:
    def __init__(self, pilot, patience=PATIENCE):
        self.pilot, self.app, self.patience = pilot, pilot.app, patience

    @property
    def chat(self):
        return self.app.chat

    @property
    def session(self):
        return self.chat.session

    @property
    def messages(self):
        return self.session.conversation.messages

    @property
    def texts(self):
        return [message.content for message in self.messages]

    @property
    def plan(self):
        return self.chat.previewer.preview_for(self.session).plan

    @property
    def request(self):
        """The text of every message in the panel's request."""
        return "\n".join(wire.content for wire in self.plan.request.messages)

    @property
    def draft(self):
        return self.chat.composer.value

    @property
    def notice(self):
        return self.chat.notice.text

    @property
    def dialog(self):
        return getattr(self.app.screen, "heading", None)

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines).replace("\u00a0", " ")

    def where(self, text):
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        return line.index(text), y

    async def until(self, condition):
        try:
            async with asyncio.timeout(self.patience):
                while not condition():
                    await asyncio.sleep(0.005)
        except TimeoutError:
            raise AssertionError(f"It never came about. The screen:\n{self.screen}") from None

    async def see(self, text):
        await self.until(lambda: text in self.screen)

    async def settle(self):
        """Until the app waits for nothing but the user, or a server that is held."""
        calm = 0
        async with asyncio.timeout(self.patience):
            while calm < 2:
                await self.pilot._wait_for_screen()
                await asyncio.sleep(0.003)
                calm = calm + 1 if self._calm() else 0
        await self.pilot.pause(0)

    async def rest(self):
        """Until background work is done too."""
        await self.until(lambda: self.app.workspace.idle)
        await self.settle()

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.until(lambda: self.app.input.idle)
            await self.settle()

    async def type(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def enter(self, text):
        await self.type(text)
        await self.press("enter")

    async def send(self, *texts):
        for text in texts:
            await self.enter(text)
            await self.answered()

    async def answered(self):
        await self.until(lambda: not self.chat.busy)
        await self.settle()

    async def click(self, text):
        await self.pilot.click(offset=self.where(text))
        await self.settle()

    async def json_view(self):
        await self.chat.session.wait()
        self.chat.perform(self.chat.keymap.actions["tab"], "json")
        await self.settle()
        return self.chat.panel.json.text.encode()

    def _calm(self):
        chat, top = self.chat, self.app.screen
        if not (chat and chat.screen.is_mounted and self.app.input.idle):
            return False
        loops = [chat.previewer, chat.mentions.reader, chat.panel.filler]
        if isinstance(top, Picker):
            loops.append(top.finder)
        waiting = top is not chat.screen or chat.session.activity or self.app.workspace.replying
        working = [w for w in self.app.workers if w.node is chat.screen and not w.is_finished]
        return not any(loop.running for loop in loops) and (waiting or not working)


def launch(config, **how):
    """The app waits for nothing after a key, and its notices do not fade."""
    at_once = dict.fromkeys(
        ("before_reading", "before_preview", "before_costs", "preview_after_send", "save_draft"), 0
    )
    delays = replace(config.delays, notice=600, **at_once)
    return Launch(Paths.find(), replace(config, delays=delays), **how)


@asynccontextmanager
async def running(config, size=WIDE, ready=True, patience=PATIENCE, **how):
    async with CtxchatApp(launch(config, **how)).run_test(size=size) as pilot:
        driver = Driver(pilot, patience)
        await driver.until(lambda: driver.chat and driver.chat.screen.is_mounted)
        if ready:
            await driver.until(lambda: driver.session.ready)
        await driver.settle()
        yield driver


async def seed(texts, name="test", **settings):
    """Store a chat before the app starts."""
    store = await Store.open(Paths.find().database)
    try:
        return await stored_chat(store, texts, name, **settings)
    finally:
        await store.close()


def said(body):
    return "\n".join(message["content"] for message in json.loads(body)["messages"])
