"""An agent whose tool results overflow a small context limit. It exits with 1 if it fails its task.

    ctxchat watch -- python examples/tool_agent.py MODEL
    ctxchat watch --strategy compact -- python examples/tool_agent.py MODEL

It knows nothing of ctxchat. Its task is to read a log and name the damaged crate, which is on the
first page. By the last page, the server has dropped both the task and that page.
"""

import sys

import ollama

MODEL = sys.argv[1] if len(sys.argv) > 1 else sys.exit("Name a model that can call tools.")
OPTIONS = {"num_ctx": 768, "num_predict": 48, "temperature": 0, "repeat_penalty": 1}
TASK = "Read the log to its end, starting at page north. Then say only which crate is damaged."
PAGES = ["north", "harbour", "cellar"]
DAMAGED = "CR-17"
MAX_STEPS = 5


def read_log(page: str):
    """Read one page of the log.

    Args:
        page: Its name
    """
    if page not in PAGES:
        return "There is no such page."
    number = PAGES.index(page) + 1
    lines = [f"Page {page}"]
    for shelf in range(1, 13):
        crate = f"CR-{number}{shelf}"
        state = "is damaged by water" if crate == DAMAGED else "is sealed and in good order"
        lines.append(f"Crate {crate} on shelf {shelf} {state}.")
    is_last = number == len(PAGES)
    lines.append("End of the log." if is_last else f"Now call read_log with page {PAGES[number]}.")
    return "\n".join(lines)


messages = [{"role": "user", "content": TASK}]
for _ in range(MAX_STEPS):
    reply = ollama.chat(MODEL, messages, tools=[read_log], think=False, options=OPTIONS).message
    messages.append(reply)
    if not reply.tool_calls:
        break
    for call in reply.tool_calls:
        print(call.function.name, call.function.arguments, flush=True)
        result = read_log(call.function.arguments.get("page"))
        messages.append({"role": "tool", "tool_name": "read_log", "content": result})

print(reply.content)
if DAMAGED not in reply.content:
    sys.exit(f"Failed: the damaged crate is {DAMAGED}.")
