"""Which files are too large for the budget, and so stand as a short line in their turn."""

from dataclasses import replace

from ctxchat.context.documents.intent import asks_for_summary
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.strategies import strategies

LONGEST_TOKEN = 20
"""In characters, on average over a file. It spares counting a huge one."""
MAX_SHARE_OF_ROOM = 0.9
"""A larger turn would be trimmed as soon as it was answered."""


def with_files_as_sent(context: ContextInput) -> ContextInput:
    """The draft's files go as the user chose, unless they are small, or too large to summarize."""
    draft, limits = context.draft, context.limits
    if draft.passage_files:
        return _whole_if_within_budget(context)
    if not asks_for_summary(draft.text, (file.name for file in draft.attachments), attached=True):
        return context
    needed = limits.budget - context.room + context.message_tokens + limits.reserve
    return replace(context, draft=draft.as_passages(True)) if needed > limits.window else context


def _whole_if_within_budget(context: ContextInput) -> ContextInput:
    """The choice of passages holds only for a draft that would pass the budget."""
    history, files = context.history, context.draft.passage_files
    if sum(len(file.content) for file in files) > context.room * LONGEST_TOKEN:
        return context
    whole = replace(context, draft=context.draft.as_passages(False))
    fits = whole.draft_tokens + history.pin_tokens(len(history.live)) <= whole.room
    return whole if fits else context


def without_oversized_files(context: ContextInput) -> ContextInput:
    """Keeps the question and answer of a turn whose files pass the budget. Pins stay whole."""
    history = context.history
    if context.whole_history or not history.with_files:
        return context
    if not strategies()[context.settings.strategy].recalls(context):
        return context

    def is_oversized(index: int) -> bool:
        turn, message = history.turn_at(index), history.messages[index]
        whole = any(f.kind == "text" and not f.as_passages for f in message.attachments)
        large = sum(history.tokens[turn.start : turn.stop]) > context.room * MAX_SHARE_OF_ROOM
        return whole and large and not message.pinned

    if not (indexes := tuple(filter(is_oversized, history.with_files))):
        return context
    shortened = history.memo(("oversized", indexes), lambda: _shortened(history, indexes))
    return replace(context, history=shortened, whole_history=history)


def _shortened(history: History, indexes: tuple[int, ...]) -> History:
    messages = (history.messages[index] for index in indexes)
    return history.with_changes(
        replace(message, attachments=message.as_draft.as_passages(True).attachments)
        for message in messages
    )
