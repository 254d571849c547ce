"""Which server is used, and the life of the one that ctxchat starts."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from ctxchat.backends.errors import TooOld, Unreachable, WrongServer
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.provision.errors import NoOllama, ProvisionError
from ctxchat.provision.locks import is_locked
from ctxchat.provision.server import install, shared
from ctxchat.provision.server.connect import connect, server_folder
from ctxchat.provision.server.install import find_ollama, install_ollama
from tests.registries import hide_ollama, write_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the program is a shell script")

USER = """
import asyncio, sys
from ctxchat.core.paths import Paths
from ctxchat.provision.server.connect import connect
connection = asyncio.run(connect(Paths.find(), None))
print(connection.server.host.url, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def paths():
    paths = Paths.find()
    yield paths
    server_folder(paths).stop_server()


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    hide_ollama(monkeypatch, tmp_path / "bin")
    monkeypatch.setenv("CTXCHAT_IDLE_SECONDS", "30")
    return tmp_path / "bin"


def starts(programs):
    return (programs / "starts").read_text().split() if (programs / "starts").exists() else []


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.02)


async def visit(paths, host=None):
    connection = await connect(paths, host)
    await connection.close()
    return connection


async def test_a_server_that_we_start_gets_no_key(paths, programs, monkeypatch):
    write_program(programs)
    for variable in ("CTXCHAT_API_KEY", "OLLAMA_API_KEY"):
        monkeypatch.setenv(variable, "sesame")
    assert (await visit(paths)).server.host.credentials is None
    assert "sesame" not in psutil.Process(server_folder(paths).read().pid).environ().values()


async def test_nothing_is_started_in_place_of_a_named_host(paths, programs, closed_port):
    write_program(programs)
    with pytest.raises(Unreachable, match=closed_port):
        await connect(paths, closed_port)
    assert not starts(programs)
    assert not paths.data.exists()


@pytest.mark.parametrize("named", [True, False])
async def test_a_running_server_is_used(paths, programs, scripted, monkeypatch, named):
    write_program(programs)
    if not named:
        monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", scripted.url)
    connection = await visit(paths, scripted.url if named else None)
    assert (connection.server.host.url, connection.managed) == (scripted.url, False)
    assert not starts(programs)


async def test_a_named_server_must_be_a_recent_ollama(paths, scripted):
    scripted.version = "0.12.6"
    assert (await visit(paths, scripted.url)).server.version == "0.12.6"
    scripted.version = "0.12.5"
    with pytest.raises(TooOld, match=r"Upgrade to 0\.12\.6"):
        await connect(paths, scripted.url)
    scripted.stranger = True
    with pytest.raises(WrongServer, match="not Ollama"):
        await connect(paths, scripted.url)


async def test_another_program_on_the_usual_port_is_passed_over(
    paths, programs, scripted, monkeypatch
):
    scripted.stranger = True
    monkeypatch.setenv("CTXCHAT_DEFAULT_HOST", scripted.url)
    with pytest.raises(NoOllama, match="ctxchat setup"):
        await connect(paths, None)
    write_program(programs)
    assert (await visit(paths)).managed


async def test_processes_share_one_loopback_server_which_leaves_after_the_last(
    paths, programs, monkeypatch
):
    write_program(programs)
    monkeypatch.setenv("CTXCHAT_IDLE_SECONDS", "0.2")
    # What tells an installed Ollama to listen on the network must not reach this one.
    monkeypatch.setenv("OLLAMA_HOST", "0.0.0.0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", USER]
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as two:
        urls = {user.stdout.readline().strip() for user in (one, two)}
        (address,) = starts(programs)
        assert address.startswith("127.0.0.1:")
        assert urls == {f"http://{address}"}
        folder = server_folder(paths)
        pid = folder.read().pid
        one.communicate()
        await asyncio.sleep(0.8)
        assert psutil.pid_exists(pid)
        two.kill()
    await until(lambda: not is_locked(folder.supervisor))
    assert not psutil.pid_exists(pid)


async def test_the_server_outlives_one_call_and_a_killed_one_returns_to_its_port(paths, programs):
    write_program(programs)
    url = (await visit(paths)).server.host.url
    assert (await visit(paths)).server.host.url == url
    assert len(starts(programs)) == 1
    folder = server_folder(paths)
    assert {path.stat().st_mode & 0o077 for path in (folder.path, folder.log, folder.record)} == {0}
    psutil.Process(folder.read().pid).kill()
    assert (await visit(paths)).server.host.url == url
    assert len(starts(programs)) == 2


async def test_a_server_that_lost_its_supervisor_is_replaced(paths, programs):
    write_program(programs)
    await visit(paths)
    folder = server_folder(paths)
    orphan = psutil.Process(folder.read().pid)
    orphan.parent().kill()
    await until(lambda: not is_locked(folder.supervisor))
    await visit(paths)
    assert folder.read().pid != orphan.pid
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE


async def test_an_old_install_is_not_left_running_to_answer_after_the_upgrade(paths, programs):
    write_program(programs, version="0.11.4")
    with pytest.raises(TooOld, match=r"0\.11\.4"):
        await connect(paths, None)
    write_program(programs)
    assert (await visit(paths)).server.version == "0.24.0"


async def test_a_program_that_fails_is_quoted(paths, programs):
    write_program(programs).write_text("#!/bin/sh\necho 'Error: models is read-only'\nexit 1\n")
    with pytest.raises(ProvisionError, match=r"models is read-only\nIts log is .*ollama\.log"):
        await connect(paths, None)


async def test_a_program_that_never_answers_is_given_up(paths, programs):
    program = write_program(programs)
    program.write_text("#!/bin/sh\nexec /bin/sleep 30\n")
    with pytest.raises(ProvisionError, match="did not answer"):
        await shared.join(server_folder(paths), lambda: program, os.environ, start_s=1)


async def test_a_bad_idle_time_or_folder_is_named(paths, programs, monkeypatch, tmp_path):
    write_program(programs)
    monkeypatch.setenv("CTXCHAT_IDLE_SECONDS", "soon")
    with pytest.raises(UsageError, match="CTXCHAT_IDLE_SECONDS"):
        await connect(paths, None)
    with pytest.raises(ProvisionError, match="Make that folder writable"):
        await connect(Paths.under(programs / "ollama"), None)


@pytest.fixture
def conda(monkeypatch):
    """Stands in for py-rattler. The real one is used by every live test."""
    conda = SimpleNamespace(asked=[], fault=None)

    async def solve(channels, specs, **_):
        conda.asked.append((channels, specs))
        return [SimpleNamespace(name=SimpleNamespace(normalized="ollama"), version="1.0", size=9)]

    async def unpack(records, prefix, **_):
        write_program(Path(prefix, "bin"))
        if conda.fault:
            raise RuntimeError(conda.fault)

    rattler = SimpleNamespace(
        solve=solve, install=unpack, Gateway=dict, VirtualPackage=SimpleNamespace(detect=list)
    )
    monkeypatch.setitem(sys.modules, "rattler", rattler)
    return conda


async def test_half_an_install_does_not_count_and_a_whole_one_is_made_once(paths, conda):
    conda.fault = "connection reset"
    with pytest.raises(ProvisionError, match=f"(?s)connection reset.*{install.INSTALLER_PAGE}"):
        await install_ollama(paths, print)
    assert find_ollama(paths) is None
    conda.fault = None
    one, two = await asyncio.gather(install_ollama(paths, print), install_ollama(paths, print))
    assert one == two == find_ollama(paths)
    assert conda.asked == [(["conda-forge"], ["ollama >=0.12.6 cpu*"])] * 2


async def test_the_users_own_install_comes_before_the_private_copy(paths, conda, programs):
    await install_ollama(paths, print)
    own = write_program(programs)
    assert find_ollama(paths) == own


async def test_a_new_install_takes_over_from_the_running_private_copy(paths, programs):
    write_program(paths.data / "ollama/bin", "0.24.0")
    (paths.data / "ollama/.finished").write_text("0.24.0")
    earlier = await connect(paths, None)
    assert (await visit(paths)).server.version == "0.24.0"
    assert len(starts(paths.data / "ollama/bin")) == 1
    write_program(programs, "0.40.0")
    for _ in range(2):
        later = await visit(paths)
        assert (later.server.version, later.server.host) == ("0.40.0", earlier.server.host)
    assert len(starts(programs)) == 1
    assert await earlier.server.models() == []
    await earlier.close()
