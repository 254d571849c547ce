"""The watcher and `ctxchat watch`, with the proxy's real process and a scripted server."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import httpx
import psutil
import pytest

from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.fitting.trimmer import Trimmer
from ctxchat.watch import backlog
from ctxchat.watch.events import CallBegan, CallReported, WatchNotice
from ctxchat.watch.printing import report_text
from ctxchat.watch.upstream import past_the_proxy
from ctxchat.watch.watcher import Watcher
from tests.scripted import MODEL, _Handler

posix = pytest.mark.skipif(os.name != "posix", reason="signals and limits")

CLIENT = """
import json, os, random, sys, urllib.request
assert os.environ["OPENAI_BASE_URL"] == os.environ["OLLAMA_HOST"] + "/v1"
for body in sys.argv[1:]:
    body = body.replace("NOISE", random.randbytes(300_000).hex())
    call = urllib.request.Request(os.environ["OLLAMA_HOST"] + "/api/chat", body.encode())
    # To leave before the last line would be a hang-up, and so a finding.
    lines = urllib.request.urlopen(call).readlines()
    print(json.loads(lines[0])["message"]["content"], flush=True)
sys.exit(7)
"""


def chat(text, **more):
    messages = [{"role": "user", "content": text}]
    return json.dumps({"model": MODEL, "messages": messages, "options": {"num_ctx": 4096}, **more})


class Watched:
    def __init__(self, watcher, client):
        self.watcher, self.client, self.events = watcher, client, asyncio.Queue()
        watcher.listen(self.events.put_nowait)

    async def next(self, kind):
        while not isinstance(event := await asyncio.wait_for(self.events.get(), 30), kind):
            pass
        return event

    async def post(self, body, route="/api/chat", **more):
        return await self.client.post(self.watcher.url + route, content=body, **more)


@pytest.fixture
async def watched(config, request, monkeypatch):
    monkeypatch.setattr(backlog, "HELD_BYTES", 1000)
    watcher = await Watcher.start(Paths.find(), config, getattr(request, "param", {}), port=0)
    async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
        yield Watched(watcher, client)
    await watcher.close()


async def test_calls_are_reported_kept_without_credentials_and_reopened(
    watched, scripted, config, home
):
    scripted.say("Hello there.")
    await watched.post(chat("Hi"), headers={"Authorization": "Bearer telltale-key"})
    assert scripted.authorizations.count("Bearer telltale-key") == 1
    assert (await watched.next(CallBegan)).exchange.body == chat("Hi").encode()
    reported = await watched.next(CallReported)
    assert reported.report.reply == "Hello there."
    await watched.post(b"{ not JSON", "/v1/messages?key=telltale-key")
    await watched.watcher.finish()
    unreadable = (await watched.next(CallReported)).report
    assert "not JSON" in repr(unreadable)
    assert b"telltale" not in b"".join(p.read_bytes() for p in home.rglob("*") if p.is_file())

    scripted.stop()
    reopened = await Watcher.reopen(Paths.find(), config)
    assert await reopened.reports() == [reported.report, unreadable]
    assert await reopened.exchange(1) == reported.exchange
    assert (await reopened.analyst.view(reported.exchange, reported.report)).blocks
    await reopened.delete([1])
    assert await reopened.reports() == [unreadable]
    await reopened.close()


async def test_calls_pass_while_analysis_is_stuck_and_after_it_fails(watched, monkeypatch):
    go_on, calls = asyncio.Event(), 8

    async def broken(exchange):
        await go_on.wait()
        raise ZeroDivisionError

    monkeypatch.setattr(watched.watcher.analyst, "report", broken)
    for number in range(calls):
        assert "Noted." in (await watched.post(chat(str(number)))).text
    go_on.set()
    assert "ZeroDivisionError" in (await watched.next(WatchNotice)).text
    bodies = [(await watched.next(CallReported)).exchange.body for _ in range(calls)]
    assert bodies == [chat(str(number)).encode() for number in range(calls)]


async def test_calls_pass_while_the_watcher_s_own_process_is_blocked(watched, scripted):
    scripted.say("x" * 100_000, chunk=100)
    url = f"{watched.watcher.url}/api/chat"
    # These calls block the loop, so nothing reads what the proxy tells of them.
    for _ in range(2):
        assert '"done": true' in httpx.post(url, content=chat("Hi"), trust_env=False).text
    assert (await watched.next(CallReported)).exchange.fault == ""


async def test_a_hang_up_is_a_fault_only_before_the_answer_s_end(watched, scripted):
    url, hold = f"{watched.watcher.url}/api/chat", scripted.hold("A long reply.")
    async with watched.client.stream("POST", url, content=chat("Hi")) as answer:
        await anext(answer.aiter_lines())
    assert "hung up" in (await watched.next(CallReported)).exchange.fault
    hold.set()
    watched.watcher._proxy._process.kill()
    assert (await watched.next(WatchNotice)).severity == "error"


@pytest.mark.parametrize("watched", [{"strategy": "window", "num_ctx": 512}], indirect=True)
async def test_a_strategy_trims_and_its_failure_forwards_the_original(
    watched, scripted, monkeypatch
):
    roles = ["user", "assistant"] * 20 + ["user"]
    messages = [{"role": role, "content": f"Message number {n}."} for n, role in enumerate(roles)]
    body = chat("", messages=messages).encode()
    assert "Noted." in (await watched.post(body)).text
    exchange = (await watched.next(CallReported)).exchange
    assert (exchange.body, exchange.forwarded) == (body, scripted.replies[-1])
    assert exchange.trimming.startswith("window: ")
    kept = scripted.last["messages"]
    assert (kept, scripted.last["options"]["num_ctx"]) == (messages[-len(kept) :], 512)
    assert len(kept) < len(messages)

    monkeypatch.setattr(Trimmer, "trim", lambda *_: 1 / 0)
    assert "Noted." in (await watched.post(body)).text
    assert scripted.replies[-1] == body
    assert "untrimmed" in (await watched.next(WatchNotice)).text


async def test_the_proxy_never_watches_itself(config, monkeypatch, home):
    paths, own = Paths.find(), replace(config, host="localhost:4321")
    with pytest.raises(UsageError, match="watch itself"):
        await past_the_proxy(paths, own, 4321)
    assert await past_the_proxy(paths, own, 4322) == own
    monkeypatch.setenv("OLLAMA_HOST", own.host)
    assert (await past_the_proxy(paths, own, 4321)).host is None
    home.mkdir()
    paths.config_file.write_text(f'host = "{config.host}"')
    assert (await past_the_proxy(paths, own, 4321)).host == config.host


def test_a_command_s_capture_can_be_listed_printed_and_deleted(cli):
    done = cli("watch", "--port", 0, "--json", "--", sys.executable, "-c", CLIENT, chat("Hi"))
    assert done.status == 7
    assert "1 call, no findings" in done.err
    line = json.loads(done.out)
    assert (line["id"], line["route"], line["reply"]) == (1, "/api/chat", "Noted.")
    assert cli("watch", "--open", "--json").json == line
    (capture,) = cli("watch", "--list", "--json").json
    assert (capture["calls"], capture["program"]) == (1, os.path.split(sys.executable)[1])
    assert "1 call" in cli("watch", "--list").out
    assert "Deleted 1 capture" in cli("watch", "--delete", capture["id"]).err
    assert cli("watch", "--list", "--json").json == []


@pytest.mark.parametrize(
    ("args", "status", "problem"),
    [
        (["--", "no-such-program"], 127, "no command named"),
        pytest.param(["--", __file__], 126, "not executable", marks=posix),
        (["--budget", 100, "--json"], 2, "need --strategy"),
        (["--list", "--", "true"], 2, "go alone"),
        (["--open", 3, "--json"], 2, "no capture 3"),
        (["--delete", "everything"], 2, "not a capture's id"),
        ([], 2, "needs a terminal"),
        (["--fail-on", "dropped,droped", "--", "true"], 2, "no finding 'droped'"),
        (["--fail-on", "", "--", "true"], 2, "Choose from: dropped, cut"),
        (["--expect", " ", "--", "true"], 2, "Name a phrase"),
        (["--fail-on", "any"], 2, "need a COMMAND"),
        (["--fail-on", "any", "--list", "--json"], 2, "need a COMMAND"),
        (["--export", 1, "a.pdf"], 2, "End its name with .html"),
        (["--export", 1, "a.html"], 2, "no capture 1"),
        (["--no-mask", "--json"], 2, "needs --export"),
        (["--open", "missing.jsonl", "--json"], 2, "Cannot read missing.jsonl"),
    ],
)
def test_a_wrong_call_is_named(cli, args, status, problem):
    done = cli("watch", *args)
    assert done.status == status
    assert problem in done.err


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as held:
        done = cli("watch", "--json", "--port", port := held.getsockname()[1])
    assert done.status == 1
    assert f"Port {port} is in use" in done.err


def start_watch(scripted, *command, **how):
    return subprocess.Popen(
        [sys.executable, "-m", "ctxchat", "watch", "--host", scripted.url, "--port", "0", *command],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        text=True,
        start_new_session=True,
        **how,
    )


@posix
def test_a_signal_goes_to_the_command_whose_end_gives_the_status(scripted):
    def heed_interrupts():  # A shell's background job, as a test run may be, ignores them.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    waits = 'trap "echo caught" INT; echo ready; while :; do sleep 0.02; done'
    with start_watch(scripted, "--", "sh", "-c", waits, preexec_fn=heed_interrupts) as watch:
        assert watch.stdout.readline() == "ready\n"
        children = psutil.Process(watch.pid).children()
        watch.send_signal(signal.SIGINT)
        assert watch.stdout.readline() == "caught\n"
        watch.terminate()
        assert "No call to a model" in watch.communicate(timeout=30)[1]
    assert watch.returncode == 128 + signal.SIGTERM
    assert not any(child.is_running() for child in children)


@posix
def test_a_full_disk_is_named_and_calls_still_pass_and_are_reported(scripted):
    def small_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    bodies = chat("Hi"), chat("Hi", padding="NOISE"), chat("Hi", padding="NOISE")
    command = "--json", "--", sys.executable, "-c", CLIENT, *bodies
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with start_watch(scripted, *command, preexec_fn=small_disk, env=env) as watch:
        out, err = watch.communicate(timeout=60)
    assert (watch.returncode, out.count("Noted.\n"), out.count('"reply": "Noted."')) == (7, 3, 3)
    assert err.count("disk may be full") == 1
    assert "kept in memory" in err


def long_chat(first="Message number 0.", turns=20):
    roles = ["user", "assistant"] * turns + ["user"]
    messages = [{"role": role, "content": f"Message number {n}."} for n, role in enumerate(roles)]
    messages[0]["content"] = first
    return chat("", messages=messages, options={"num_ctx": 512})


def watch_calls(cli, *bodies, flags=(), status=0):
    client = CLIENT.replace("exit(7)", f"exit({status})")
    return cli("watch", "--port", 0, *flags, "--", sys.executable, "-c", client, *bodies)


def test_each_client_s_variable_names_the_proxy(cli, tmp_path):
    dump = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"
    cli("watch", "--port", 0, "--", sys.executable, "-c", dump, tmp_path / "env")
    seen = json.loads((tmp_path / "env").read_text())
    url = seen["OLLAMA_HOST"]
    assert url.startswith("http://127.0.0.1:")
    for name in "OLLAMA_API_BASE", "OLLAMA_URL", "ANTHROPIC_BASE_URL":
        assert seen[name] == url
    for name in "OPENAI_BASE_URL", "OPENAI_API_BASE", "OLLAMA_BASE_URL", "CODEX_OSS_BASE_URL":
        assert seen[name] == f"{url}/v1"


@pytest.mark.parametrize("hangs_up", [True, False])
async def test_a_call_is_whole_at_its_last_line_however_it_then_ends(
    watched, scripted, monkeypatch, hangs_up
):
    write, go_on = _Handler.line, threading.Event()

    def linger(handler, line):
        write(handler, line)
        if line.get("done"):
            go_on.wait(30)

    monkeypatch.setattr(_Handler, "line", linger)
    url = f"{watched.watcher.url}/api/chat"
    async with watched.client.stream("POST", url, content=chat("Hi")) as answer:
        lines = answer.aiter_lines()
        while not json.loads(await anext(lines))["done"]:
            pass
        if not hangs_up:
            watched.watcher.stop()
            reported = await watched.next(CallReported)
    if hangs_up:
        reported = await watched.next(CallReported)
    go_on.set()
    assert (reported.exchange.fault, reported.report.findings) == ("", ())


@posix
def test_calls_pass_while_nobody_reads_the_json(scripted):
    with start_watch(scripted, "--json", "--strategy", "window") as watch:
        try:
            url = watch.stderr.readline().split()[3].rstrip(",")
            for _ in range(8):
                body = chat("Hi", padding="x" * 100_000)
                answer = httpx.post(f"{url}/api/chat", content=body, trust_env=False, timeout=20)
                assert "Noted." in answer.text
            watch.terminate()
            assert watch.wait(30) == 0
        finally:
            watch.kill()
        assert "not read in time" in watch.stderr.read()


@posix
def test_json_ends_when_its_reader_does(scripted):
    with start_watch(scripted, "--json") as watch:
        try:
            url = watch.stderr.readline().split()[3].rstrip(",")
            watch.stdout.close()
            httpx.post(f"{url}/api/chat", content=chat("Hi"), trust_env=False)
            assert watch.wait(30) == 1
        finally:
            watch.kill()


def test_the_closing_report_says_what_the_strategy_left_out(cli):
    done = watch_calls(cli, long_chat("My locker is 4417."), flags=["--strategy", "window"])
    assert "--strategy trimmed 1 call" in done.err
    assert "message 0 (user), dropped: My locker is 4417." in done.err


def test_a_watched_call_waits_for_no_summary_by_the_model(cli, scripted):
    done = watch_calls(cli, long_chat(), long_chat(turns=40), flags=["--strategy", "compact"])
    assert "--strategy trimmed 2 calls" in done.err
    assert (len(scripted.replies), scripted.summary_calls) == (2, [])


@pytest.mark.parametrize("watched", [{"strategy": "compact"}], indirect=True)
async def test_a_flat_prompt_gets_one_notice(watched):
    await watched.post(chat("Hi"))
    await watched.next(CallBegan)
    assert isinstance(await watched.next(CallReported | WatchNotice), CallReported)
    for _ in range(2):
        await watched.post(json.dumps({"model": MODEL, "prompt": "A: Hi\nB: Hi"}), "/api/generate")
    assert "one prompt" in (await watched.next(WatchNotice)).text
    await watched.next(CallReported)
    assert isinstance(await watched.next(CallReported | WatchNotice), CallReported)


@pytest.mark.parametrize("watched", [{"strategy": "compact", "budget": 1200}], indirect=True)
async def test_a_shortened_result_s_row_says_so(watched):
    messages = [{"role": "user", "content": "Check the stock."}]
    for result in json.dumps([{"id": n, "note": "on the shelf"} for n in range(60)]), "Done.":
        calls = [{"function": {"name": "stock", "arguments": {}}}]
        messages.append({"role": "assistant", "content": "", "tool_calls": calls})
        messages.append({"role": "tool", "tool_name": "stock", "content": result})
    await watched.post(chat("", messages=messages))
    reported = await watched.next(CallReported)
    view = await watched.watcher.view(reported.exchange, reported.report)
    rows = report_text(reported.report, view.blocks).splitlines()
    assert next(row for row in rows if " 2 tool" in row).startswith("shortened")
