"""A plan as JSON for programs, and as text for people."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from ctxchat.context.assemble import assemble
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.blocks import QUOTED, Block, caption
from ctxchat.core.display import one_line, turn_span, visible
from ctxchat.core.records import Message, ToolCall
from ctxchat.core.tools import arguments_of
from ctxchat.models.answer import Answer
from ctxchat.planning.planner import Cost


def plan_json(
    plan: Plan, stored: Sequence[Message], answer: Answer | None = None
) -> dict[str, Any]:
    history = plan.history
    statuses = [
        {"role": message.role, "status": plan.blocks.status(i), "tokens": history.own_tokens(i)}
        for i, message in enumerate(history.messages)
    ]
    for block in plan.blocks.chosen:
        if block.status == "shortened" and (index := block.source.message or 0) < len(statuses):
            statuses[index]["sent_tokens"] = block.tokens
    # An unanswered message that the draft repeats goes as the draft.
    for message in stored[len(statuses) :]:
        tokens = history.counter.text(plan.context.draft_message.content)
        statuses.append({"role": message.role, "status": "sent", "tokens": tokens})
    counts: dict[str, Any] = {"predicted": plan.tokens, "exact": plan.exact}
    if not plan.exact:
        counts["why"] = plan.why_estimated
    limits = plan.limits
    chats = {chat.id: {"id": chat.id, "name": chat.name} for chat in history.project}
    report = {
        "strategy": plan.strategy,
        "request": plan.request.as_json(),
        "tokens": counts,
        "history": statuses,
        "passages": [
            {
                "message": history.position.get(each.message_id),
                "chat": chats.get(each.chat),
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
    if tools := [block for block in plan.blocks.head if block.kind == "tool"]:
        report["tools"] = [{"name": b.label, "status": b.status, "tokens": b.tokens} for b in tools]
    if plan.coverage:
        report["files"] = [asdict(file) for file in plan.coverage]
    if reading := plan.selection.reading:
        parts, tokens = len(reading.parts), reading.tokens
        report["reading"] = {"parts": parts, "tokens": tokens, "done": reading.is_done}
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
            report["tool_calls"] = list(map(call_json, answer.tool_calls))
    return report


def call_json(call: ToolCall) -> dict[str, Any]:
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
    for (status, counts), run in groupby(plan.blocks.abridged(), lambda b: (b.status, b.counts)):
        blocks = list(run)
        if status == "recalled" and not counts:
            span = turn_span(blocks[0].source.turn or 0, blocks[-1].source.turn or 0)
            blocks = [Block(kind="turns", label=span, tokens=sum(b.tokens for b in blocks))]
        for block in blocks:
            if block.kind == "turns":
                word = "quoted" if status == "recalled" else status
                lines.append(f"{word:<10} {f'({block.tokens:,})':>9}  {block.label}")
                continue
            label, text = caption(block)
            label = f"{block.source.turn} {label}" if block.kind == "message" else label
            text = f": {one_line(text, 60)}" if text else ""
            why = f" ({one_line(block.reason)})" if block.kind in QUOTED else ""
            lines.append(f"{status:<10} {block.tokens:>8,}   {one_line(label)}{text}{why}")
    return visible("\n".join(lines))


def budget_warning(plan: Plan) -> str:
    offer = f" {plan.whole_files} --passages sends only the parts that are relevant to the message."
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
        ways = ["--passages to send only the parts that are relevant to the message,"]
    ways = ways or ["a shorter message or system prompt"]
    if plan.limits.window != plan.context.model.max_window:
        ways.append("a larger --num-ctx")
    return f"{plan.refusal} Nothing was sent. Use {' or '.join(ways).removesuffix(',')}."
