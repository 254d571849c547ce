"""A plan as JSON for programs, and as text for people."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from ctxchat.chat.model_call import Answer
from ctxchat.chat.planner import Cost
from ctxchat.context.assemble import assemble
from ctxchat.context.plan import Plan
from ctxchat.context.rows import Row, Rows
from ctxchat.context.strategies import strategies
from ctxchat.core.display import one_line, turn_span, visible
from ctxchat.core.records import Message, ToolCall
from ctxchat.core.tools import arguments_of


def plan_json(
    plan: Plan, stored: Sequence[Message], answer: Answer | None = None
) -> dict[str, Any]:
    history = plan.history
    statuses = [
        {"role": message.role, "status": plan.status(i), "tokens": history.own_tokens(i)}
        for i, message in enumerate(history.messages)
    ]
    for index in history.short:
        if statuses[index]["status"] == "shortened":
            statuses[index]["sent_tokens"] = history.sent_tokens(index, plan.selection.restored)
    # An unanswered message that the draft repeats goes as the draft.
    for message in stored[len(statuses) :]:
        tokens = history.counter.text(plan.context.draft_message.content)
        statuses.append({"role": message.role, "status": "sent", "tokens": tokens})
    counts: dict[str, Any] = {"predicted": plan.tokens, "exact": plan.exact}
    if not plan.exact:
        counts["why"] = plan.why_estimated
    limits = plan.limits
    report = {
        "strategy": plan.strategy,
        "request": plan.request.as_json(),
        "tokens": counts,
        "history": statuses,
        "passages": [
            {
                "message": history.position.get(each.message_id),
                "source": each.source,
                "text": each.text,
                "tokens": each.tokens,
                "why": each.why,
            }
            for each in (*plan.selection.recalled, *plan.selection.excerpts)
        ],
        "trimming": plan.sentence,
        "limits": {"window": limits.window, "reserve": limits.reserve, "budget": limits.budget},
        "fits": not plan.excess,
    }
    if tools := [row for row in Rows(plan).head if row.kind == "tool"]:
        report["tools"] = [{"name": r.text, "status": r.status, "tokens": r.tokens} for r in tools]
    if plan.coverage:
        report["files"] = [asdict(file) for file in plan.coverage]
    if answer:
        usage = answer.usage
        counts |= {"actual": usage.prompt_tokens, "reply": usage.reply_tokens}
        counts["cached"] = usage.cached_tokens
        seconds = {"first_token": usage.first_token_s, "load": usage.load_s, "read": usage.read_s}
        seconds |= {"write": usage.write_s, "total": usage.total_s}
        report |= {"reply": answer.text, "thinking": answer.thinking, "state": answer.state}
        report["seconds"] = seconds
        if usage.limit:
            report["limit"] = {"name": usage.limit, "tokens": usage.limit_tokens}
        if answer.tool_calls:
            report["tool_calls"] = list(map(_call_json, answer.tool_calls))
    return report


def _call_json(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "name": call.name, "arguments": arguments_of(call)}


def plan_text(plan: Plan, costs: Mapping[str, Cost]) -> str:
    count = "exact" if plan.exact else f"an estimate, since {plan.why_estimated}"
    limits = plan.limits
    lines = [
        f"{costs[plan.strategy]} tokens, {count} · budget {limits.budget:,}"
        f" · context limit {limits.window:,} · {one_line(plan.request.model)}",
        f"{plan.strategy}: {plan.sentence}",
        " · ".join(f"{name} {cost}" for name, cost in costs.items()),
        *filter(None, [plan.warning]),
        "",
    ]
    runs = groupby(_abridged(Rows(plan)), lambda r: (r.kind, r.status, r.counts))
    for (kind, status, counts), run in runs:
        each = list(run)
        if kind == "message" and not counts:
            span = turn_span(each[0].turn or 0, each[-1].turn or 0)
            if each[0].id in plan.short_forms:
                span = f"calls of {span}"
            status_word = "quoted" if status == "recalled" else status
            lines.append(f"{status_word:<10} {f'({sum(r.tokens for r in each):,})':>9}  {span}")
            continue
        for row in each:
            label = f"{row.turn} {row.label}" if row.turn else row.label
            text = f": {one_line(row.text, 60)}" if row.text else ""
            why = f" ({one_line(row.why)})" if row.why else ""
            lines.append(f"{status:<10} {row.tokens:>8,}   {one_line(label)}{text}{why}")
    return visible("\n".join(lines))


def budget_warning(plan: Plan) -> str:
    offer = f" {plan.whole_files} --passages sends only the parts that bear on the message."
    return f"{plan.sentence.capitalize()}.{offer if plan.whole_files else ''}"


def out_of_room(answer: Answer, chat: str | None) -> str:
    """Which limit a reply reached, and how to get the rest. `chat` is where it is saved, if so."""
    limit = answer.usage.limit
    flag = "--num-ctx" if limit == "window" else "--max-reply"
    said = f"The reply ran out of room: {answer.usage.limit_reached}."
    if not answer.text.strip():
        return f"{said} A larger {flag} gives it more."
    if chat is None:
        return f"{said} A larger {flag} gives it more. In a --chat, --rest continues a reply."
    larger = f", with a larger {flag}" if limit == "window" else ""
    return f"{said} To continue it{larger}: ctxchat ask --chat {shlex.quote(chat)} --rest"


def refusal(plan: Plan) -> str:
    """Why the plan cannot be sent, and the flags that would help. Empty when it can."""
    if not plan.excess:
        return ""
    trimming = (name for name, strategy in strategies().items() if strategy.budgeted)
    ways = [f"--strategy {n}" for n in trimming if not assemble(plan.context.under(n)).excess]
    if plan.whole_files and not ways:
        ways = ["--passages to send only the parts that bear on the message,"]
    ways = ways or ["a shorter message or system prompt"]
    if plan.limits.window != plan.context.model.max_window:
        ways.append("a larger --num-ctx")
    return f"{plan.refusal} Nothing was sent. Use {' or '.join(ways).removesuffix(',')}."


def _abridged(rows: Rows) -> Iterator[Row]:
    """Each run of unsent messages comes as its two ends, of which the first has all its tokens."""
    position = 0
    for run in rows.unsent():
        yield from (rows[i] for i in range(position, run.start))
        yield replace(rows[run.start], tokens=run.tokens)
        yield replace(rows[run.stop - 1], tokens=0)
        position = run.stop
    yield from (rows[i] for i in range(position, len(rows)))
