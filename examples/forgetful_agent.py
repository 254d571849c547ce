"""An agent that is told a name, overflows a small context limit and forgets the name.

    ctxchat watch -- python examples/forgetful_agent.py
    ctxchat watch --strategy compact -- python examples/forgetful_agent.py

It knows nothing of ctxchat. It sends its whole history on each turn, as most agents do, and the
server drops the oldest messages without a word.
"""

import sys

import ollama

MODEL = sys.argv[1] if len(sys.argv) > 1 else "gemma3:1b"
OPTIONS = {"num_ctx": 512, "num_predict": 16, "temperature": 0}
SITES = ["north", "east", "south", "west", "harbour"]

messages = [{"role": "system", "content": "You keep a stock log. Answer in one short sentence."}]


def say(text):
    messages.append({"role": "user", "content": text})
    reply = ollama.chat(model=MODEL, messages=messages, options=OPTIONS).message
    messages.append(reply)
    print(f"> {text[:70]}\n{reply.content}\n")


say("My name is Ingrid Halvorsen.")
for number, site in enumerate(SITES, 1):
    shelves = (f"shelf {shelf} holds {number * 7 + shelf} boxes" for shelf in range(1, 11))
    say(f"Log the count at the {site} depot: {', '.join(shelves)}.")
say("What is my name?")
