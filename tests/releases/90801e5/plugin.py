"""Two strategy plugins, written from this release's docs/api.md. Never edit this file.

`SLIDING` is the page's example. `DIGEST` uses every other name that the page shows.
"""

from ctxchat import ContextInput, History, Selection, Strategy, stepped_start


def select(context: ContextInput, room: int) -> Selection:
    start = context.history.newest_within(room - context.draft_tokens)
    return Selection(start, f"{start} turns are dropped")


def select_with_digest(context: ContextInput, room: int) -> Selection:
    history = context.history
    assert isinstance(history, History)
    start = stepped_start(history, room - 60, context.draft_tokens)
    seen = [
        f"{len(history.messages)} messages in {len(history.live)} turns",
        f"the first from the {history.messages[0].role}: {history.messages[0].content[:12]}",
        f"{history.turn_tokens(start, len(history.live))} tokens kept",
        f"{history.pin_tokens(start)} pinned",
        f"{history.counter.text(context.draft.text)} in {context.draft.text!r}",
        f"budget {context.settings.budget} or {context.limits.budget} of {context.limits.window}",
        f"for {context.model.name}",
    ]
    summary = f"A digest of {start} turns."
    return Selection(start=start, sentence=", ".join(seen), summary=summary, covered=start)


SLIDING = Strategy("sliding", "Send as many of the newest turns as fit", select)
DIGEST = Strategy(
    name="digest",
    description="Send a digest and the newest turns",
    select=select_with_digest,
    key="f12",
    fold_due=lambda context: None,
)
