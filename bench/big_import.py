"""Importing large files with `ctxchat import`: time, peak memory, and how soon a refusal comes."""

import json
import os
import random
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import psutil

from bench import keep

TURNS = 20


def main(quick: bool) -> None:
    large = 20 if quick else 500
    cases = {
        "two messages": lambda path: message_list(path, 2),
        "10,000 messages": lambda path: message_list(path, 10_000),
        f"ChatGPT zip, {large // 10} MB unpacked": lambda path: chatgpt(path, large * 100_000),
        f"ChatGPT zip, {large} MB unpacked": lambda path: chatgpt(path, large * 1_000_000),
        "zip that declares over 4 GB": oversized_zip,
        "file of 5 GB": oversized_file,
        "nested a million deep": nested,
    }
    results = {}
    print(f"{'file':34}{'messages':>10}{'seconds':>9}{'peak MB':>9}")
    for label, write in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "export")
            written = write(file)
            row = results[label] = imported(file)
        if row["messages"] != written or bool(row["refusal"]) == bool(written):
            sys.exit(f"{label}: expected {written:,} messages, got {row}")
        stored = f"{written:,}" if written else "refused"
        print(f"{label:34}{stored:>10}{row['seconds']:9.2f}{row['peak_mb']:9}", flush=True)
    if not quick:
        keep.save("big_import", {"files": results})


def imported(file):
    """Run the command in a new home, looking at its memory every 10 ms."""
    home, said = file.with_name("home"), file.with_name("said")
    start, peak = time.perf_counter(), 0
    with said.open("wb") as errors:
        process = psutil.Popen(
            [sys.executable, "-m", "ctxchat", "import", file.name],
            cwd=file.parent,
            env=os.environ | {"CTXCHAT_HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    seconds = time.perf_counter() - start
    with closing(sqlite3.connect(home / "ctxchat.db")) as database:
        (messages,) = database.execute("SELECT count(*) FROM messages").fetchone()
    return {
        "messages": messages,
        "seconds": round(seconds, 2),
        "peak_mb": round(peak / 1e6),
        "refusal": said.read_text("utf-8").strip() if process.returncode else None,
    }


def sayings():
    """Endless made-up messages, short and long in turn, with Chinese and emoji among them."""
    chance = random.Random(1)
    letters = "eeeaaoiitnshrdlucm"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(5000)]
    words += ["数据库", "mañana", "🙂", "\n\n"] * 10
    while True:
        yield "user", " ".join(chance.choices(words, k=25))
        yield "assistant", " ".join(chance.choices(words, k=200))


def message_list(path, count):
    said = sayings()
    messages = [dict(zip(("role", "content"), next(said), strict=True)) for _ in range(count)]
    path.write_text(json.dumps(messages), "utf-8")
    return count


def chatgpt(path, size):
    said, chats, written = sayings(), 0, 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w") as file,
    ):
        while written < size:
            chat = json.dumps(conversation(chats, said))
            written += file.write(f"{',' if chats else '['}{chat}".encode())
            chats += 1
        file.write(b"]")
    return chats * TURNS * 2


def conversation(number, said):
    created, last = 1.7e9 + number * 3600, "root"
    mapping = {last: {"id": last, "message": None, "parent": None, "children": []}}
    for place in range(TURNS * 2):
        key, (role, text) = f"{number:018x}-{place:017x}", next(said)
        message = {
            "id": key,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": created + place,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o"},
        }
        mapping[last]["children"].append(key)
        mapping[key] = {"id": key, "message": message, "parent": last, "children": []}
        last = key
    # Real exports repeat titles, "New chat" above all.
    title = f"Chat {number}" if number % 5 else "New chat"
    return {"title": title, "create_time": created, "current_node": last, "mapping": mapping}


def oversized_zip(path):
    """Only its directory says so, which spares packing 4 GB. Nothing else may be read."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("conversations.json", "[]")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 4_100_000_000)
    path.write_bytes(data)
    return 0


def oversized_file(path):
    with path.open("wb") as file:
        file.truncate(5_000_000_000)
    return 0


def nested(path):
    path.write_text("[" * 1_000_000 + "]" * 1_000_000, "utf-8")
    return 0


if __name__ == "__main__":
    main("--quick" in sys.argv)
