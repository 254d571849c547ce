"""Each how-to runs as written. That of `compare` is in test_compare.py."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted import Model, Scripted, _Handler, count, render

ROOT = Path(__file__).parents[2]


class Handler(_Handler):
    """Knows the lock code only if it is sent. Unless it streams, it trims as Ollama does."""

    def api_chat(self, body, raw, model):
        messages = body["messages"]
        knows = "7731" in render(messages) and "What is" in messages[-1]["content"]
        self.owner.default.text = "It is 7731." if knows else "Noted."
        if body.get("truncate", True):
            while len(messages) > 2 and count(render(messages)) > self.window(body):
                del messages[1]
        self.whole = body.get("stream") is False
        return super().api_chat(body, raw, model)

    def stream(self, say, tokens, reading):
        if not self.whole:
            return super().stream(say, tokens, reading)
        message = {"role": "assistant", "content": say.text}
        return self.answer({"message": message, "done": True, "prompt_eval_count": tokens})


@pytest.fixture
def scripted():
    server = Scripted()
    server.handler = Handler
    yield server.start()
    server.stop()


def blocks(title, language):
    page = (ROOT / "docs/howto.md").read_text("utf-8")
    section = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def follow(cli):
    """Runs a how-to's ctxchat commands, with the words in `swaps` replaced."""

    def run(title, swaps=None):
        results, script = [], "".join(blocks(title, "sh")).replace("\\\n", "")
        for line in re.findall(r"^ctxchat (.*)", script, re.MULTILINE):
            results.append(cli(*((swaps or {}).get(word, word) for word in shlex.split(line))))
            assert results[-1].status == 0, (line, results[-1])
        return results

    return run


def test_why_a_model_forgot(follow, scripted):
    *_, why, _, cause = follow("Find out why a model forgot")
    assert b"7731" not in scripted.replies[2] and b"7731" in scripted.replies[3]
    assert "window" in why.out and "turn 1" in cause.out


def test_a_project(follow, scripted):
    *_, listed = follow("Keep a project across days")
    assert b"larch" in scripted.replies[1] and "paint" in listed.out


def test_a_folder(follow, scripted, monkeypatch):
    monkeypatch.chdir(ROOT)
    follow("Ask about a folder")
    assert b"docs/files.md:" in scripted.replies[-1]


def test_an_mcp_server(follow, scripted, tmp_path, monkeypatch):
    """A small server stands in for the one that npx would download."""
    npx = tmp_path / "npx"
    npx.write_text(
        f"#!{sys.executable}\n"
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('files')\n"
        "server.tool('list_directory')(lambda: 'notes.txt')\n"
        "server.run()\n"
    )
    npx.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.chdir(tmp_path)
    Path("mcp.json").write_text(blocks("Use an MCP server", "json")[0])
    scripted.models = {
        name: Model(capabilities=("completion", "tools")) for name in scripted.models
    }
    scripted.say("", calls=(("list_directory", {}),))
    follow("Use an MCP server")
    assert b"notes.txt" in scripted.replies[-1]


def test_an_agent(follow, monkeypatch):
    monkeypatch.chdir(ROOT)
    broken, _ = follow("Debug an agent and keep it fixed in CI", {"python": sys.executable})
    assert "dropped" in broken.err


def test_fit(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.url)
    program = blocks("Use `fit` in your program", "python")[0]
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert b"Ingrid" in scripted.replies[1]


def test_vllm(follow, vllm, monkeypatch):
    monkeypatch.setenv("CTXCHAT_API_KEY", "made-up-key")
    vllm.authorization = "Bearer made-up-key"
    doctor, _ = follow("Point a lab at vLLM", {"https://llm.lab.example": vllm.url})
    assert "vLLM" in doctor.out and "exact" in doctor.out
