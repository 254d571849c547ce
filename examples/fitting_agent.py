"""A chat on standard input that calls `ctxchat.fit` on each turn, to keep to its context limit."""

import sys

import ollama

import ctxchat

MODEL = sys.argv[1] if len(sys.argv) > 1 else "gemma3:1b"
OPTIONS = {"num_ctx": 512, "num_predict": 16, "temperature": 0}

messages = []
for line in filter(str.strip, sys.stdin):
    messages.append({"role": "user", "content": line.strip()})
    fitted = ctxchat.fit(messages, model=MODEL, options=OPTIONS)
    answer = ollama.chat(model=MODEL, messages=fitted.messages, options=fitted.options)
    messages.append(answer.message)
    print(answer.message.content)
    print(f"[{fitted.tokens} tokens, read as {answer.prompt_eval_count}; {fitted.trimming}]")
