"""A throwaway home for each checkout that is measured."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import talk
from harness.chats import COMMAND

THIS, OTHER = "this", "other"
LAST_WORDS = "That is the very last reply."
ROOT = Path(__file__).parents[1]


def chat_of(messages):
    texts = [
        text
        for turn in range(messages // 2)
        for text in (talk.question(turn), talk.answer(turn, 4))
    ]
    texts[-1] = LAST_WORDS
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


@contextmanager
def home_with(url, model, sizes=(), config="", checkout=ROOT):
    """The environment of a ctxchat that has a chat of each size, named by its size."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"CTXCHAT_HOME": folder, "OLLAMA_HOST": url, "PYTHONPATH": str(checkout / "src")}
        Path(folder, "config.toml").write_text(f'model = "{model}"\n{config}')
        for size in sizes:
            command(env, "import", "-", "--chat", str(size), stdin=json.dumps(chat_of(size)))
        # The first use of a model reads its vocabulary from the server. Later ones have it cached.
        command(env, "ask", "Hello", "--max-reply", "1")
        yield env


@contextmanager
def homes_with(url, model, sizes, config, against):
    """The environment of `THIS` checkout and, if `against` is the path of one, of the `OTHER`."""
    checkouts = {THIS: ROOT} | ({OTHER: against} if against else {})
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(home_with(url, model, sizes, config, path))
            for name, path in checkouts.items()
        }


def in_turn(homes, number):
    """Each round starts with the other checkout, so that the machine's drift is shared."""
    return list(homes.items())[:: -1 if number % 2 else 1]


def command(env, *arguments, stdin=""):
    done = subprocess.run(
        [*COMMAND, *arguments], env=os.environ | env, input=stdin, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
