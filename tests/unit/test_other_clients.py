"""Background work never reloads a model under another client, or pushes theirs out."""

import threading

import pytest

from ctxchat.core.records import Draft
from harness.chats import notices, opened, session_with, small_talk, until
from tests.scripted import MODEL, Model

NEXT = Draft("And now?")
WINDOWS = pytest.mark.parametrize("window", [4096, 8192], ids=["their window", "our window"])


@pytest.fixture(autouse=True)
def expiring(scripted):
    scripted.keep_alive_s = 300


async def rest(workspace, session):
    await workspace.focus(session)
    await workspace.wait_until_idle()


@WINDOWS
async def test_probes_and_warm_ups_wait_for_a_send(workspace, scripted, window):
    scripted.use(MODEL, window)
    said, theirs = notices(workspace), dict(scripted.expires)
    await rest(workspace, session := workspace.create(settings={"system": "Be kind. " * 30}))
    plan = await session.plan(NEXT)
    assert scripted.expires == theirs and not plan.exact and not said
    assert "another client" in plan.why_estimated
    assert (await session.send(NEXT)).plan.exact
    await session.change(system="Be brief. " * 30)
    await workspace.wait_until_idle()
    assert scripted.warm_ups


@WINDOWS
async def test_a_fold_that_is_due_leaves_their_model_alone(workspace, scripted, window):
    session = await session_with(workspace, small_talk(20), strategy="window", budget=1024)
    await rest(workspace, session)
    scripted.use(MODEL, window)
    theirs = dict(scripted.expires)
    scripted.warm_ups.clear()
    await session.change(strategy="compact")
    await workspace.wait_until_idle()
    assert scripted.expires == theirs and session.conversation.summary
    assert not scripted.warm_ups


async def test_a_send_is_ours_though_the_server_notes_it_late(workspace, scripted, monkeypatch):
    await rest(workspace, session := workspace.create())
    scripted.use(MODEL, 8192)
    await session.change(system="Be kind. " * 30)
    await workspace.wait_until_idle()
    server = await workspace.server()
    stale, loaded = [await server.loaded()], server.loaded

    async def late_once():
        return stale.pop() if stale and session.conversation.messages[1:] else await loaded()

    monkeypatch.setattr(server, "loaded", late_once)
    await session.send(NEXT)
    await session.change(system="Be brief. " * 30)
    await workspace.wait_until_idle()
    assert not stale and "Be brief" in str(scripted.warm_ups)


async def test_a_warm_up_stops_between_slices(workspace, scripted):
    session = await session_with(workspace, small_talk(20))
    scripted.slow_warm_ups = release = threading.Event()
    await workspace.focus(session)
    await until(lambda: scripted.warm_ups)
    scripted.use(MODEL, 4096)
    release.set()
    await workspace.wait_until_idle()
    assert len(scripted.warm_ups) == 1 and scripted.loaded == {MODEL: 4096}


@pytest.mark.parametrize("theirs", [False, True])
async def test_a_later_process_knows_our_own_use_and_counts_exactly(config, scripted, theirs):
    async with opened(config) as first:
        await (await session_with(first, [])).send(NEXT)
    if theirs:
        scripted.use(MODEL, 8192)
    async with opened(config) as second:
        await rest(second, session := await session_with(second, small_talk(9), "other"))
        assert (await session.plan(NEXT)).exact and bool(scripted.warm_ups) != theirs


async def test_our_own_change_of_window_loads_the_model_again(workspace, scripted):
    await rest(workspace, session := await session_with(workspace, small_talk(5)))
    await session.change(num_ctx=4096)
    await workspace.wait_until_idle()
    assert scripted.loaded == {MODEL: 4096}


@pytest.mark.parametrize(("others", "loads"), [(1, True), (3, False)])
async def test_a_model_loads_ahead_only_if_there_is_room(workspace, scripted, others, loads):
    scripted.models[MODEL] = Model(size=1000, window=2048)
    for number in range(others):
        scripted.use(f"theirs:{number}", 4096)
    await rest(workspace, workspace.create())
    assert (MODEL in scripted.loaded) == loads
