"""Have oterm and llm write the files in this folder with their own code. No model is called.

Install each in an environment of its own, and run these in order with that environment's Python:

    oterm==0.26.*     python make.py oterm
    llm==0.31.1 httpx python make.py llm-old    writes the `responses` schema
    llm==0.36         python make.py llm-new    adds the `turns` schema, and prints both as JSON

The databases are gzipped, since they are mostly empty pages.
"""

import asyncio
import base64
import gzip
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PICTURE = b"\x89PNG\r\n\x1a\n and no more"


def keep(database, name):
    (HERE / f"{name}.gz").write_bytes(gzip.compress(Path(database).read_bytes(), mtime=0))


async def oterm():
    from oterm.store.store import Store
    from oterm.types import ChatModel, MessageModel

    store = await Store.get_store()
    options = {"temperature": 0.2, "num_ctx": 4096, "top_p": 0.9}
    trip = await store.save_chat(
        ChatModel(name="Trip", model="gemma3:1b", system="Be brief.", parameters=options)
    )
    hosted = await store.save_chat(ChatModel(name="中文", model="gpt-4o", provider="openai"))
    await store.save_chat(ChatModel(name="Unused", model="gemma3:1b"))
    for chat, role, text, images in [
        (trip, "user", "¿Dónde está esto?", [base64.b64encode(PICTURE).decode()]),
        (hosted, "user", "你好", []),
        (trip, "assistant", "En Cádiz.", []),
        (hosted, "assistant", "你好！", []),
    ]:
        await store.save_message(MessageModel(chat_id=chat, role=role, text=text, images=images))
    keep(store.db_path, "oterm.db")


def llm_command():
    import llm
    from click.testing import CliRunner
    from llm.cli import cli

    class Parrot(llm.Model):
        model_id = "parrot"
        attachment_types = frozenset({"image/png"})
        supports_tools = True

        def execute(self, prompt, stream, response, conversation):
            if prompt.tool_results:
                yield f"It is {prompt.tool_results[0].output}."
            elif prompt.tools:
                response.add_tool_call(llm.ToolCall("add", {"a": 2, "b": 3}, "call-1"))
            else:
                yield f"Heard: {prompt.prompt.splitlines()[-1]}"

    class Plugin:
        @llm.hookimpl
        def register_models(self, register):
            register(Parrot())

    llm.plugins.pm.register(Plugin(), "parrot")

    def run(*arguments, piped=None):
        result = CliRunner().invoke(cli, arguments, input=piped, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def llm_chats(run, age):
    Path("notes.txt").write_text(f"The {age} gate code is 4412.")
    tool = "def add(a: int, b: int):\n    'Add.'\n    return a + b"
    run("-m", "parrot", "--functions", tool, f"{age} sum")
    run("-m", "parrot", "-f", "notes.txt", "--at", "-", "image/png", f"{age} files", piped=PICTURE)
    run("-m", "parrot", "-s", "Be brief.", f"{age} chat, año 你好")
    run("-c", "second")


def forget_fragment_paths():
    import sqlite_utils

    database = sqlite_utils.Database("logs.db")
    with database.conn:
        database.execute("UPDATE fragments SET source = 'notes.txt'")
    database.vacuum()
    database.close()


def llm_old():
    llm_chats(llm_command(), "old")
    forget_fragment_paths()
    keep("logs.db", "llm-old.db")


def llm_new():
    Path("logs.db").write_bytes(gzip.decompress((HERE / "llm-old.db.gz").read_bytes()))
    run = llm_command()
    run("-c", "third, after the upgrade")
    llm_chats(run, "new")
    forget_fragment_paths()
    (HERE / "llm-logs.json").write_text(run("logs", "--json", "-n", "0", "--expand"))
    keep("logs.db", "llm-both.db")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(OTERM_DATA_DIR=scratch, LLM_USER_PATH=scratch)
        makers = {"oterm": lambda: asyncio.run(oterm()), "llm-old": llm_old, "llm-new": llm_new}
        makers[sys.argv[1]]()
        os.chdir(HERE)
