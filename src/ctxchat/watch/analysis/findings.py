"""Findings about one call: what the server dropped, cut or refused, and the reply's room."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ctxchat.backends.default_window import how_to_set_default
from ctxchat.backends.dialects.values import as_object
from ctxchat.backends.routes import ROUTES
from ctxchat.backends.routes.answers import ServerAnswer
from ctxchat.backends.routes.mirror import extras_of
from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.locating import Gap, texts_of
from ctxchat.core.model import ModelInfo
from ctxchat.core.tools import text_with_calls
from ctxchat.watch.analysis.forms import Forms, dropped_positions
from ctxchat.watch.analysis.outcome import Outcome
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Finding

REPLY_ROOM = 512
"""What a suggested window leaves for a reply that has no limit of its own."""
_NO_MEMORY = "the model read nothing of the earlier exchange. Send its messages again."
_NO_LIMIT = "it did not limit the reply. Use "
_IF_IGNORED = {
    "messages": "the model read none of them. Send them to /api/chat or /v1/chat/completions.",
    "system": "the model never read it. Send it as a first message with the role `system`.",
    "prompt": "the model never read it. Send it as a message with the role `user`.",
    "tools": "the model was offered none. Send them to /api/chat.",
    "functions": "the model was offered none. Send them as `tools`.",
    "options": "none of them took effect. Set them in a Modelfile.",
    "num_ctx": "the call got the default context limit. ",
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), _NO_LIMIT),
    **dict.fromkeys(("context", "previous_response_id", "conversation"), _NO_MEMORY),
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that is known of one call."""

    exchange: Exchange
    forms: Forms
    model: ModelInfo
    window: int | None
    outcome: Outcome
    answer: ServerAnswer
    reply_tokens: int
    is_ollama: bool

    def tokens(self, number: int) -> str:
        return ("~" if self.outcome.why_estimated else "") + counted(number, "token")


def about_call(facts: Facts) -> list[Finding]:
    found = [_refused(facts)] if facts.outcome.refused else [_dropped(facts), _cut(facts)]
    return list(filter(None, [*found, _not_rendered(facts), _no_room(facts)]))


def about_overflow(facts: Facts) -> list[Finding]:
    """For a call that failed. Many templates raise an error for a chat with no user's message."""
    messages, start = facts.forms.served.request.messages, facts.outcome.start
    asked = [position for position, message in enumerate(messages) if message.role == "user"]
    dropped = _dropped(facts)
    if not (dropped and asked and asked[-1] < start and facts.exchange.status == 500):
        return []
    cause = (
        "The likely cause is that the request overflowed the context limit: Ollama dropped the "
        f"user's last message, and many templates need one. {_larger_window(facts)}"
    )
    failures = about_failure(facts.exchange, facts.answer)
    return [dropped, *(replace(each, text=f"{each.text} {cause}") for each in failures)]


def about_fields(forms: Forms) -> list[Finding]:
    """One finding for each field that the server ignored."""
    served, findings = forms.served, []
    for name in served.ignored:
        effect = _IF_IGNORED[name]
        if name in ("max_tokens", "max_completion_tokens"):
            if served.request.max_reply:
                continue
            effect += "options.num_predict." if ROUTES[served.route].sets_window else "max_tokens."
        elif name == "num_ctx" or "num_ctx" in as_object(served.sent[name]):
            name = "options.num_ctx" if name == "options" else name
            effect = _IF_IGNORED["num_ctx"]
            if ROUTES[served.route].sets_window:
                effect += "Put it in `options`."
            else:
                effect += "Set OLLAMA_CONTEXT_LENGTH for the server, or num_ctx in a Modelfile."
        text = f"Ollama ignores `{name}` on {served.route}, so {effect}"
        findings.append(Finding("ignored_field", text))
    return findings


def about_failure(exchange: Exchange, answer: ServerAnswer) -> list[Finding]:
    """Why the client did not get a whole reply, unless the request was too large."""
    if answer.too_large and not answer.text:
        return []
    if answer.error or exchange.status not in (None, 200):
        status = "" if exchange.status in (None, 200) else f" (HTTP {exchange.status})"
        words = one_line(exchange.fault or answer.error, 300).rstrip(".")
        return [Finding("failed", f"The call failed{status}: {words or 'no reason was given'}.")]
    if answer.ending or not (exchange.fault or exchange.status):
        return []
    cause = one_line(exchange.fault, 300).rstrip(".") or "the server ended it early"
    return [Finding("failed", f"The reply is not whole: {cause}.")]


def message_list(indexes: Sequence[int]) -> str:
    """As in "messages 1-4, 7"."""
    runs = [[i for _, i in run] for _, run in groupby(enumerate(indexes), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"message{'s' if len(indexes) > 1 else ''} {some_of(spans, 6)}"


def quote(text: str, limit: int = 60) -> str:
    return f"“{one_line(text, limit)}”"


def _dropped(facts: Facts) -> Finding | None:
    forms, outcome = facts.forms, facts.outcome
    messages = forms.served.request.messages
    positions = dropped_positions(messages, outcome.start)
    if not (positions or outcome.own_dropped):
        return None
    touched, whole = forms.indexes(positions), forms.whole_indexes(positions)
    lost = [message_list(whole)] if whole else []
    lost += [f"the start of message {index}" for index in sorted({*touched} - {*whole})]
    if positions and not touched:
        lost.append(f"{counted(len(positions), 'message')} that our strategy wrote")
    if outcome.own_dropped:
        lost.insert(0, f"{outcome.own_dropped:,} of the model's own messages")
    text = (
        f"The request is {facts.tokens(outcome.whole)} and the context limit {facts.window:,}, "
        f"so Ollama dropped {' and '.join(lost)} ({facts.tokens(outcome.dropped_tokens)}) "
        "without notice."
    )
    if positions:
        first = next((p for p in positions if messages[p].role == "user"), positions[0])
        said = quote(text_with_calls(messages[first]))
        stop = "" if said[-2] in ".!?…" else "."
        text += f" The model never saw {forms.name(first)}: {said}{stop}"
        if messages[outcome.start].role == "tool":
            text += " It was left with a tool's result without its call."
    return Finding("dropped", f"{text} {_larger_window(facts)}{_or_trim(facts)}", touched)


def _cut(facts: Facts) -> Finding | None:
    forms, outcome = facts.forms, facts.outcome
    if not outcome.cut_tokens:
        return None
    messages, parts = forms.served.request.messages, _lost_parts(forms, outcome.cut)
    otherwise = "the template's opening"
    if extras_of(forms.served).earlier_tokens:
        otherwise = "the start of `context`"
    elif not messages:
        otherwise = "the start of the prompt"
    text = (
        f"What remained was {facts.tokens(outcome.read + outcome.cut_tokens)}, too many for the "
        f"context limit of {facts.window:,}, so Ollama cut {facts.tokens(outcome.cut_tokens)} "
        f"out of the text without notice: {some_of(parts) or otherwise}. "
        f"{_larger_window(facts)} Or send less at a time."
    )
    return Finding("cut", text, forms.indexes(position for position, _, _ in outcome.cut))


def _not_rendered(facts: Facts) -> Finding | None:
    forms, gaps = facts.forms, facts.outcome.unrendered
    if not gaps:
        return None
    messages, places = forms.served.request.messages, [gap[0] for gap in gaps]
    roles = {messages[place].role for place in places if place < len(messages)}
    advice = "Use a model whose template writes it, or move it into a user's message."
    if facts.model.lacks_template:
        advice = "The model has no chat template. Give it a TEMPLATE in a Modelfile."
    elif "developer" in roles:
        advice = "Use the role `system` in place of `developer`."
    elif not roles:
        advice = "Servers drop schema keywords that they do not know, so say it in a description."
    text = (
        "The server and the model's template left text out of the prompt, so the model never read "
        f"it: {some_of(_lost_parts(forms, gaps))}. {advice}"
    )
    return Finding("not_rendered", text, forms.indexes(places))


def _lost_parts(forms: Forms, gaps: Sequence[Gap]) -> list[str]:
    """A clause for the first gap of each message or tool. Tools come first, as in most prompts."""
    request = forms.served.request
    texts, parts = texts_of(request.messages, request.tools), dict[int, str]()
    for place, begin, end in sorted(gaps, key=lambda gap: gap[0] < len(request.messages)):
        text, name = texts[place], forms.name(place)
        if begin:
            part = f"a part of {name}, from about {quote(text[begin:end], 40)}"
        elif end < len(text):
            part = f"the start of {name}, up to about {quote(text[end:], 40)}"
        else:
            part = f"all of {name}"
        parts.setdefault(place, part)
    return list(parts.values())


def _refused(facts: Facts) -> Finding:
    window = f"the context limit of {facts.window:,}" if facts.window else "the context limit"
    verb = "refused" if facts.exchange.status else "will refuse"
    text = (
        f"The request is {facts.tokens(facts.outcome.whole)}, too many for {window}. The server "
        f"{verb} it in place of trimming it, so the model read nothing. "
        f"{_larger_window(facts)}{_or_trim(facts)}"
    )
    return Finding("refused", text)


def _no_room(facts: Facts) -> Finding | None:
    outcome, answer, limit = facts.outcome, facts.answer, facts.forms.served.request.max_reply
    if not (facts.window and outcome.read) or answer.error:
        return None
    room, written = max(facts.window - outcome.read, 0), facts.reply_tokens
    shifts = facts.is_ollama and extras_of(facts.forms.served).shifts
    # A reply's last token is never read back, so it needs no room.
    if facts.exchange.status is None:
        if facts.exchange.fault or room + 1 >= min(limit or MIN_ROOM, MIN_ROOM):
            return None
        effect = "A longer one will be stopped."
        if shifts:
            effect = "A longer one will push the start of the prompt out of the context."
    elif written > room + 1 and shifts:
        effect = (
            f"It took {written:,}, so Ollama shifted the context while the model wrote: about half "
            "of it was discarded, from the first message on."
        )
    elif answer.ending == "length" and room - 2 <= written < (limit or written + 1):
        effect = f"It was stopped there, unfinished, after {counted(written, 'token')}."
    else:
        return None
    text = (
        f"The prompt left {facts.tokens(room)} of the context limit of {facts.window:,} for the "
        f"reply. {effect} {_larger_window(facts)} Or send less history, or ask for a shorter reply."
    )
    return Finding("no_room", text)


def _larger_window(facts: Facts) -> str:
    """How to get a window that holds this call."""
    model, route = facts.model, facts.exchange.route
    reply = min(facts.forms.served.request.max_reply or REPLY_ROOM, 4 * REPLY_ROOM)
    needed = max(facts.outcome.whole + max(reply, facts.reply_tokens), (facts.window or 0) + 1)
    size = -(-needed // 1024) * 1024
    if not facts.is_ollama:
        return f"{how_to_set_default(size, is_ollama=False)}."
    if model.max_window and (facts.window or 0) >= model.max_window:
        return "That is the model's largest context limit, so only another model would hold more."
    size = min(size, model.max_window or size)
    most = " (the model's largest, and still too small)" if size < facts.outcome.whole else ""
    if ROUTES[route].sets_window:
        return f"Set options.num_ctx to {size}{most}, or run `ctxchat watch --num-ctx {size}`."
    how = how_to_set_default(size, is_ollama=True, in_modelfile=bool(model.own_window))
    return f"{route} cannot set the context limit. {how}{most}."


def _or_trim(facts: Facts) -> str:
    if facts.forms.rewritten:
        return " Or give our strategy a smaller --budget."
    return " Or choose what is kept, with `ctxchat watch --strategy compact`."
