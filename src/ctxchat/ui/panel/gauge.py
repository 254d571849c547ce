"""The top of the panel: each strategy's cost, the count, the budget bar and what is trimmed."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, groupby, pairwise

from rich.segment import Segment
from rich.style import Style

from ctxchat.chat.past import Past
from ctxchat.chat.planner import Cost
from ctxchat.chat.session import Session
from ctxchat.context.strategies import STRATEGIES
from ctxchat.display import counted, duration
from ctxchat.ui.preview import Preview
from ctxchat.ui.text.ink import BOLD, Ink
from ctxchat.ui.text.lines import Line, cells, clickable, fit, joined, paragraph, wrap
from ctxchat.ui.text.words import short_model, usage_lines


def gauge(session: Session, preview: Preview | None, ink: Ink, width: int) -> list[Line]:
    """For the side panel."""
    lines = [*_columns(*_priced(session, preview), ink, width), []]
    if preview is None:
        return [*lines, [Segment("counting…", ink.muted)], [], [], [], [], []]
    count = [*_count(preview, ink), *_saving(preview, ink)]
    lines += [fit(count, width), _bar(preview, ink, width), fit(_scale(preview, ink), width)]
    said = wrap(_sentence(preview, ink), width)
    lines += [*said, *[[]] * (2 - len(said))]
    return [*lines, *_cautions(preview, ink, width), fit(_wait(preview, ink), width)]


def small_gauge(session: Session, preview: Preview | None, ink: Ink, width: int) -> list[Line]:
    """Three lines above the composer, for when the side panel is not there."""
    current, costs = _priced(session, preview)
    tabs = [
        Segment(
            _tab(f"{name} {_price(costs.get(name))}", name == current), _style(name, current, ink)
        )
        for name in STRATEGIES
    ]
    if cells(tabs) > width:
        tabs = _columns(current, costs, ink, width)[0]
    if preview is None:
        return [fit(tabs, width), [Segment("counting…", ink.muted)], []]
    count, wait = _count(preview, ink), _wait(preview, ink)
    wait = wait if width - cells([*count, *wait]) >= 14 else _scale(preview, ink)[:1]
    bar = _bar(preview, ink, max(width - cells([*count, *wait]) - 2, 4))
    middle = fit([*count, Segment(" "), *bar, Segment(" "), *wait], width)
    said = wrap(_sentence(preview, ink), width)[:2]
    return [fit(tabs, width), middle, *said, *_cautions(preview, ink, width)]


def past_gauge(past: Past, ink: Ink, width: int) -> list[Line]:
    hints = [
        Segment("Esc: the next request", clickable(ink.muted, "stop")),
        Segment("/request copies it", clickable(ink.muted, "request")),
    ]
    title = joined([*_what(past, ink), Segment(short_model(past.call.model))], ink.muted)
    lines = [*wrap(title, width), [], *usage_lines("", past.call.usage, ink, width), []]
    return [*lines, *wrap(joined(_moved(past, ink), ink.muted), width), joined(hints, ink.muted)]


def small_past_gauge(past: Past, ink: Ink, width: int) -> list[Line]:
    title = fit(joined([*_what(past, ink), *_moved(past, ink)], ink.muted), width)
    return [title, *usage_lines("", past.call.usage, ink, width), []][:3]


def _what(past: Past, ink: Ink) -> Line:
    what = f"Sent for turn {past.turn}" if past.turn else f"A past {past.call.kind} call"
    return [Segment(what, ink.accent + BOLD), Segment(past.call.strategy)]


def _moved(past: Past, ink: Ink) -> Line:
    hows = Counter(change.how for change in past.changes)
    return [
        Segment(f"{counted(hows['entered'], 'message')} entered", ink.success),
        Segment(f"{hows['left']} left", ink.error if hows["left"] else ink.muted),
        Segment(f"{hows['kept']} kept", ink.muted),
    ] * (past.call.kind != "warm-up")


def _priced(session: Session, preview: Preview | None) -> tuple[str, Mapping[str, Cost]]:
    return session.settings.strategy, preview.costs if preview else {}


def _tab(text: str, current: bool) -> str:
    return f"[{text}]" if current else f" {text} "


def _style(name: str, current: str, ink: Ink) -> Style:
    style = ink.primary + BOLD + ink.chosen if name == current else ink.muted
    return clickable(style, f"strategy {name}")


def _price(cost: Cost | None) -> str:
    if cost is None:
        return "…"
    text = str(cost)
    if cost.tokens >= 100_000:
        text = text.replace(f"{cost.tokens:,}", f"{cost.tokens // 1000}k")
    return text if cost.fits else f"{text}!"


def _columns(current: str, costs: Mapping[str, Cost], ink: Ink, width: int) -> list[Line]:
    sizes = {name: max(len(name) + 2, 7) for name in STRATEGIES}
    spare = max(width - sum(sizes.values()), 0) // len(sizes)
    names, prices = [], []
    for name, size in sizes.items():
        style, cost = _style(name, current, ink), costs.get(name)
        names.append(Segment(_tab(name, name == current).center(size + spare), style))
        figure = ink.error if cost and not cost.fits else ink.text
        prices.append(Segment(_price(cost).center(size + spare), style + figure))
    return [fit(names, width), fit(prices, width)]


def _count(preview: Preview, ink: Ink) -> Line:
    plan = preview.plan
    style = ink.error + BOLD if plan.excess else ink.strong
    count = Segment(f"{'' if plan.exact else '~'}{counted(plan.tokens, 'token')}", style)
    return [count, Segment(", exact" if plan.exact else ", estimated", ink.muted)]


def _saving(preview: Preview, ink: Ink) -> Line:
    full = preview.costs.get("full")
    percent = 100 * (full.tokens - preview.plan.tokens) // full.tokens if full else 0
    trims = preview.plan.choice.start > 0 and percent > 0
    return [Segment(" · ", ink.muted), Segment(f"{percent}% less than full", ink.success)] * trims


def _within_budget(preview: Preview) -> bool:
    plan = preview.plan
    return STRATEGIES[plan.strategy].budgeted and plan.tokens <= plan.limits.budget


def _bar(preview: Preview, ink: Ink, width: int) -> Line:
    """As long as the budget, or else the window with the reply's reserve marked."""
    plan, limits = preview.plan, preview.plan.limits
    whole = limits.budget if _within_budget(preview) else max(limits.window, plan.tokens)
    looks = {"fixed": ("█", ink.warning), "summary": ("▓", ink.accent)}
    looks |= {"history": ("█", ink.primary), "draft": ("▒", ink.secondary)}
    ends = accumulate((preview.outline.shares[name] for name in looks), initial=0)
    bar = [("·", ink.muted)] * width
    for look, (start, end) in zip(looks.values(), pairwise(ends), strict=True):
        for cell in range(-(-start * width // whole), min(-(-end * width // whole), width)):
            bar[cell] = (look[0], ink.error) if plan.excess else look
    if not _within_budget(preview):
        reserve = max(limits.window - limits.reserve, 0) * width // whole
        bar[min(reserve, width - 1)] = ("╎", ink.warning)
    return [Segment(glyph * len(list(run)), style) for (glyph, style), run in groupby(bar)]


def _scale(preview: Preview, ink: Ink) -> Line:
    limits = preview.plan.limits
    texts = [f"of the {limits.window:,} window", f" · ╎ {limits.reserve:,} for the reply"]
    if _within_budget(preview):
        texts = [f"of the {limits.budget:,} budget", f" · window {limits.window:,}"]
    return [Segment(text, ink.muted) for text in texts]


def _sentence(preview: Preview, ink: Ink) -> Line:
    return [Segment(f"{preview.plan.strategy}: ", ink.primary), Segment(preview.plan.sentence)]


def _cautions(preview: Preview, ink: Ink, width: int) -> list[Line]:
    plan = preview.plan
    cautions = [
        (plan.refusal, ink.error),
        (plan.warning, ink.warning),
        (plan.why_estimated and f"~ because {plan.why_estimated}", ink.muted),
    ]
    return [line for text, style in cautions if text for line in paragraph(text, style, width)]


def _wait(preview: Preview, ink: Ink) -> Line:
    session, forecast = preview.session, preview.forecast
    if preview.in_flight:
        return [Segment("this request is being answered", ink.muted)]
    if session.activity and not session.replying:
        return [Segment(f"meanwhile: {session.activity.label}", ink.accent)]
    if forecast is None:
        return []
    cached = f"~{forecast.cached:,} cached" if forecast.cached else "none cached"
    parts = ["model to load" if forecast.loads_model else cached, f"{forecast.unread:,} to read"]
    if forecast.seconds is not None:
        parts.append(f"about {duration(max(forecast.seconds, 0.1))}")
    return [Segment(" · ".join(parts), ink.muted)]
