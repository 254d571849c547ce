"""Time to the first token once a chat has passed its budget, beside a plain client.

    python -m bench.latency [--quick] [--model gemma|smol] [--mode paused|unpaused] [--reply N]
                            [--server ollama|llama.cpp] [--strategy window|compact] [--threads N]

Every run starts from the same stored history, just under a budget of 1,024 tokens, and sends the
same 30 messages, from `bench.drafts`: one in three asks about the past, and the others raise new
subjects. Replies have 24 tokens at most, or N. A turn counts once the whole chat no longer fits the
budget. ctxchat is driven as the app drives it, with background work on. Each wait is split into the
server's own time for reading, and the rest, which no cache can save.

The plain client drops its oldest turns until the rest fits. It does nothing between turns, so one
run of it, without pauses, stands beside both modes.

A pause is 10 s of reading, then 5 s with half the message typed; the other half comes with Enter.
Either part ends early once background work has nothing left to do, as nothing changes after that.
Recall uses the built-in embedding model, if `ctxchat setup` has downloaded it.

Every run starts with nothing cached. llama.cpp's server has its default slots and cache, and one
thread. Where a server reports its cached tokens, ctxchat's forecast at Enter is held against them.
"""

import asyncio
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count, pairwise, product
from pathlib import Path

import click

from bench import keep
from bench.drafts import FACTS, drafts
from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.model import request_for
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft, PromptMessage
from ctxchat.core.settings import Settings
from ctxchat.models.events import Delta
from harness import llama, real
from harness.chats import session_with
from harness.talk import answer, question

SETTINGS = Settings(num_ctx=2048, budget=1024, temperature=0, seed=1)
REPLY = 24
MODELS = ("gemma", "smol")
MODES = ("paused", "unpaused")
SERVERS = ("ollama", "llama.cpp")
STRATEGIES = ("window", "compact")
DEFAULT_SLOTS = ("--parallel", -1)
CLOSE = 0.1
"""A forecast counts as close within this share of the server's figure."""
READING_S, TYPING_S = 10, 5
TURNS, QUICK_TURNS, QUICK_PLAIN_TURNS = 30, 10, 3


@dataclass(frozen=True)
class Turn:
    first_token_s: float
    read_s: float
    total_s: float
    appended: bool
    """The request's messages begin with all those of the request before."""
    unread: int | None = None
    """The tokens that ctxchat expected the server to have to read at Enter."""
    forecast: int | None = None
    cached: int | None = None
    """The cached tokens that ctxchat expected, and those that the server reported."""
    about_past: bool = False
    passages: int = 0
    found: bool = False
    """A recalled passage holds the value that the draft asks for."""
    background_s: float = 0
    """How much of the pause before this turn went on background work."""


@asynccontextmanager
async def opened(serve, settings, cache):
    with serve() as url, tempfile.TemporaryDirectory() as home:
        paths = replace(Paths.under(Path(home)), cache=cache)
        workspace = await Workspace.open(paths, Config(settings, host=url))
        try:
            yield workspace
            # The next run would take the model for another client's, and find these turns cached.
            server = await workspace.server()
            if server.loads_on_demand:
                await server.unload(request_for(settings, await server.describe(settings.model)))
        finally:
            await workspace.close()


async def tokens_of(session, server, messages):
    if server.can_tokenize:
        return await server.count(request_for(session.settings, session.model.info, messages))
    return session.model.counter.prompt(messages)


async def opening(session, server):
    """The facts, then as many turns of small talk as fit the budget with the first draft."""
    wires, sentences = [], max(session.settings.max_reply // 12, 1)
    for number, fact in enumerate(FACTS):
        wires += [
            PromptMessage("user", fact.statement),
            PromptMessage("assistant", answer(number, 1)),
        ]
    draft = PromptMessage("user", next(drafts())[0])
    for number in count(len(FACTS)):
        turn = [
            PromptMessage("user", question(number)),
            PromptMessage("assistant", answer(number, sentences)),
        ]
        if await tokens_of(session, server, [*wires, *turn, draft]) > SETTINGS.budget:
            break
        wires += turn
    return wires


async def plain(workspace, turns):
    session = workspace.create()
    await session.prepare()
    model, server = session.model, await workspace.server()
    wires, before, measured = await opening(session, server), (), []
    trimming = False
    for draft, _ in drafts():
        wires.append(PromptMessage("user", draft))
        while await tokens_of(session, server, wires) > SETTINGS.budget:
            del wires[:2]
            trimming = True
        request = request_for(session.settings, model.info, wires)
        started, arrived, text = time.monotonic(), None, ""
        async for chunk in server.stream(request):
            text += chunk.text
            if arrived is None and (text or chunk.ending):
                arrived = time.monotonic()
        if trimming:
            appended = request.messages[: len(before)] == before
            read_s, total_s = chunk.usage.read_s or 0, time.monotonic() - started
            measured.append(Turn(arrived - started, read_s, total_s, appended))
        if len(measured) == turns:
            break
        before = request.messages
        wires.append(PromptMessage("assistant", text))
    return measured


async def ours(workspace, strategy, paused, turns):
    probe = workspace.create()
    await probe.prepare()
    texts = [wire.content for wire in await opening(probe, await workspace.server())]
    session = await session_with(workspace, texts, strategy=strategy)
    await workspace.focus(session)
    await workspace.wait_until_idle()
    arrivals, before, measured = [], (), []
    workspace.listen(lambda event: isinstance(event, Delta) and arrivals.append(time.monotonic()))
    for text, value in drafts():
        replied = time.monotonic()
        if paused:
            await pause(workspace, READING_S)
            session.typed(Draft(text[: len(text) // 2]))
            await pause(workspace, TYPING_S)
        background_s = time.monotonic() - replied
        session.typed(Draft(text))
        forecast = await session.forecast(await session.plan(Draft(text)))
        arrivals.clear()
        started = time.monotonic()
        session.typed(Draft())
        reply = await session.send(Draft(text))
        ended, sent = time.monotonic(), reply.plan.request.messages
        if reply.answer.usage.full_tokens > SETTINGS.budget:
            waited, appended = min([*arrivals, ended]) - started, sent[: len(before)] == before
            usage, recalled = reply.answer.usage, reply.plan.selection.recalled
            turn = Turn(
                waited,
                usage.read_s or 0,
                ended - started,
                appended,
                unread=forecast.unread,
                forecast=forecast.cached,
                cached=usage.cached_tokens,
                about_past=bool(value),
                passages=len(recalled),
                found=bool(value) and any(value in passage.sent for passage in recalled),
                background_s=background_s,
            )
            measured.append(turn)
        if len(measured) == turns:
            break
        before = sent
    return measured


async def pause(workspace, seconds):
    with suppress(TimeoutError):
        await asyncio.wait_for(workspace.wait_until_idle(), seconds)


def summed_up(turns):
    pairs = [(turn.forecast, turn.cached) for turn in turns if turn.cached is not None]
    return {
        "first_token_s": keep.spread([turn.first_token_s for turn in turns]),
        "read_s": keep.spread([turn.read_s for turn in turns]),
        "turn_s": round(sum(turn.total_s for turn in turns) / len(turns), 3),
        "appends": round(sum(turn.appended for turn in turns) / len(turns), 3),
        "turns": [asdict(turn) for turn in turns],
        "each_forecast_and_cached": pairs,
        "close_forecasts": sum(abs(ours - theirs) <= CLOSE * theirs for ours, theirs in pairs),
    }


def compared(own, base):
    slow, fast = base["first_token_s"], own["first_token_s"]
    faster = {name: slow[name] / fast[name] for name in ("median", "p95")}
    faster["whole_run"] = base["turn_s"] / own["turn_s"]
    return own | {"faster": {name: round(ratio, 1) for name, ratio in faster.items()}}


def show(label, row):
    times = row["first_token_s"]
    line = f"{label:<30} {times['median']:6.2f} {times['p95']:6.2f} {times['min']:6.2f}"
    line += f" {times['max']:6.2f} {row['read_s']['median']:7.2f} {row['appends']:8.0%}"
    if faster := row.get("faster"):
        line += "".join(f" {ratio:6.1f}x" for ratio in faster.values())
    if pairs := row["each_forecast_and_cached"]:
        line += f"  {row['close_forecasts']} of {len(pairs)} forecasts within {CLOSE:.0%}"
    print(line, flush=True)


def show_recall(turns):
    """Who recalled, and the wait by whether this request or the one before it held passages."""
    past = [turn.found for turn in turns if turn.about_past]
    others = [turn.passages > 0 for turn in turns if not turn.about_past]
    print(f"  {sum(past)} of {len(past)} drafts about the past recalled their fact", end="; ")
    print(f"{sum(others)} of {len(others)} others recalled something")
    kinds = defaultdict(list)
    for before, turn in pairwise(turns):
        kinds["with" if turn.passages else "after" if before.passages else "without"].append(turn)
    for kind, each in kinds.items():
        wait, unread, background = (
            statistics.median(getattr(turn, name) for turn in each)
            for name in ("first_token_s", "unread", "background_s")
        )
        figures = f"{wait:.2f} s, {unread:.0f} tokens to read, {background:.1f} s in the background"
        print(f"  {len(each)} turns {kind} passages, medians: {figures}", flush=True)
    waits = [[t.first_token_s for t in turns if bool(t.passages) == has] for has in (True, False)]
    if all(waits):
        ratio = statistics.median(waits[0]) / statistics.median(waits[1])
        counts = f"{len(waits[0])} turns with passages against all {len(waits[1])} without"
        print(f"  {counts}: {ratio:.1f} times the median wait", flush=True)


@contextmanager
def serving(kind, name, threads):
    """Gives the model's name, and a function whose context is the URL of a server for one run."""
    if kind == "llama.cpp" and name == "gemma":
        yield name, llama_server(real.GEMMA, llama.GEMMA, name)
        return
    with real.ollama(threads) as server:
        model = getattr(server, name)()
        if kind == "ollama":
            yield model, lambda: nullcontext(server.url)
        else:
            yield name, llama_server(llama.gguf_of(server, model), llama.CHATML, name)


def llama_server(gguf, template, name):
    window = SETTINGS.num_ctx
    return partial(
        llama.server, gguf, template=template, window=window, name=name, flags=DEFAULT_SLOTS
    )


async def measure(serve, settings, label, modes, names, quick, cache):
    async with opened(serve, settings, cache) as workspace:
        base = summed_up(await plain(workspace, QUICK_PLAIN_TURNS if quick else TURNS))
        server = (await workspace.server()).label
    show(f"{label} plain client", base)
    length, reply = QUICK_TURNS if quick else TURNS, settings.max_reply
    for mode in modes:
        result = {"model": settings.model, "server": server, "mode": mode, "reply": reply}
        result["plain"] = base
        for strategy in names:
            async with opened(serve, settings, cache) as workspace:
                turns = await ours(workspace, strategy, mode == "paused", length)
            row = result[strategy] = compared(summed_up(turns), base)
            show(f"{label} {mode} {strategy}", row)
            if any(turn.passages for turn in turns):
                show_recall(turns)
            if quick:
                print(f"  tokens to read at Enter: {[turn.unread for turn in turns]}")
                print(f"  forecast, cached: {row['each_forecast_and_cached']}", flush=True)
        if not quick:
            keep.save(f"latency-{label}-{mode}" + f"-reply-{reply}" * (reply != REPLY), result)


def main(
    quick, models=MODELS, modes=MODES, reply=REPLY, servers=SERVERS, names=STRATEGIES, threads=None
):
    print(f"{'seconds to first token':<30} median    p95    min    max reading  appends", end="")
    print("  median     p95     run  (times faster)", flush=True)
    for kind, name in product(servers, models):
        if name == "gemma" and not real.GEMMA:
            print(f"{name} is left out: {real.NO_GEMMA}")
            continue
        with serving(kind, name, threads) as (model, serve), tempfile.TemporaryDirectory() as cache:
            settings = replace(SETTINGS, model=model, max_reply=reply)
            label = name if kind == "ollama" else f"{name}-{kind}"
            asyncio.run(measure(serve, settings, label, modes, names, quick, Path(cache)))


@click.command()
@click.option("--quick", is_flag=True, help="Fewer turns, and nothing is saved.")
@click.option("--model", type=click.Choice(MODELS), multiple=True, default=MODELS)
@click.option("--mode", type=click.Choice(MODES), multiple=True, default=MODES)
@click.option("--reply", type=click.IntRange(1, 400), default=REPLY, help="Tokens in a reply.")
@click.option("--server", type=click.Choice(SERVERS), multiple=True, default=SERVERS)
@click.option("--strategy", type=click.Choice(STRATEGIES), multiple=True, default=STRATEGIES)
@click.option("--threads", type=click.IntRange(1), help="Ollama's. Give 1 on a busy machine.")
def command(quick, model, mode, reply, server, strategy, threads):
    main(quick, model, mode, reply, server, strategy, threads)


if __name__ == "__main__":
    command()
