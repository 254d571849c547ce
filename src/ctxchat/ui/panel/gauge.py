"""The top of the panel: each strategy's cost, the count, the budget bar and what is trimmed."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, groupby, pairwise

from rich.segment import Segment
from rich.style import Style

from ctxchat.chat.planner import Cost
from ctxchat.chat.sent_request import SentRequest
from ctxchat.chat.session import Session
from ctxchat.context.strategies import strategies
from ctxchat.core.display import counted, duration
from ctxchat.ui.preview import Preview
from ctxchat.ui.text.lines import Line, cells, clickable, fit, joined, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import short_model, usage_lines


def gauge(session: Session, preview: Preview | None, palette: Palette, width: int) -> list[Line]:
    """For the side panel."""
    lines = [*_columns(*_priced(session, preview), palette, width), []]
    if preview is None:
        return [*lines, [Segment("counting…", palette.muted)], [], [], [], [], []]
    count = [*_count(preview, palette), *_saving(preview, palette)]
    lines += [
        fit(count, width),
        _bar(preview, palette, width),
        fit(_scale(preview, palette), width),
    ]
    said = wrap(_sentence(preview, palette), width)
    lines += [*said, *[[]] * (2 - len(said))]
    return [*lines, *_cautions(preview, palette, width), fit(_wait(preview, palette), width)]


def small_gauge(
    session: Session, preview: Preview | None, palette: Palette, width: int
) -> list[Line]:
    """Three lines above the composer, for when the side panel is not there."""
    current, costs = _priced(session, preview)
    tabs = [
        Segment(
            _tab(f"{name} {_price(costs.get(name))}", name == current),
            _style(name, current, palette),
        )
        for name in strategies()
    ]
    if cells(tabs) > width:
        tabs = _columns(current, costs, palette, width)[0]
    if preview is None:
        return [fit(tabs, width), [Segment("counting…", palette.muted)], []]
    count, wait = _count(preview, palette), _wait(preview, palette)
    wait = wait if width - cells([*count, *wait]) >= 14 else _scale(preview, palette)[:1]
    bar = _bar(preview, palette, max(width - cells([*count, *wait]) - 2, 4))
    middle = fit([*count, Segment(" "), *bar, Segment(" "), *wait], width)
    said = wrap(_sentence(preview, palette), width)[:2]
    return [fit(tabs, width), middle, *said, *_cautions(preview, palette, width)]


def past_gauge(past: SentRequest, palette: Palette, width: int) -> list[Line]:
    hints = [
        Segment("Esc: the next request", clickable(palette.muted, "stop")),
        Segment("/request copies it", clickable(palette.muted, "request")),
    ]
    title = joined([*_what(past, palette), Segment(short_model(past.call.model))], palette.muted)
    lines = [*wrap(title, width), [], *usage_lines("", past.call.usage, palette, width), []]
    return [
        *lines,
        *wrap(joined(_moved(past, palette), palette.muted), width),
        joined(hints, palette.muted),
    ]


def small_past_gauge(past: SentRequest, palette: Palette, width: int) -> list[Line]:
    title = fit(joined([*_what(past, palette), *_moved(past, palette)], palette.muted), width)
    return [title, *usage_lines("", past.call.usage, palette, width), []][:3]


def _what(past: SentRequest, palette: Palette) -> Line:
    what = f"Sent for turn {past.turn}" if past.turn else f"A past {past.call.kind} call"
    return [Segment(what, palette.accent + BOLD), Segment(past.call.strategy)]


def _moved(past: SentRequest, palette: Palette) -> Line:
    hows = Counter(change.how for change in past.changes)
    return [
        Segment(f"{counted(hows['entered'], 'message')} entered", palette.success),
        Segment(f"{hows['left']} left", palette.error if hows["left"] else palette.muted),
        Segment(f"{hows['kept']} kept", palette.muted),
    ] * (past.call.kind != "warm-up")


def _priced(session: Session, preview: Preview | None) -> tuple[str, Mapping[str, Cost]]:
    return session.settings.strategy, preview.costs if preview else {}


def _tab(text: str, current: bool) -> str:
    return f"[{text}]" if current else f" {text} "


def _style(name: str, current: str, palette: Palette) -> Style:
    style = palette.primary + BOLD + palette.chosen if name == current else palette.muted
    return clickable(style, f"strategy {name}")


def _price(cost: Cost | None) -> str:
    if cost is None:
        return "…"
    text = str(cost)
    if cost.tokens >= 100_000:
        text = text.replace(f"{cost.tokens:,}", f"{cost.tokens // 1000}k")
    return text if cost.fits else f"{text}!"


def _columns(current: str, costs: Mapping[str, Cost], palette: Palette, width: int) -> list[Line]:
    sizes = {name: max(len(name) + 2, 7) for name in strategies()}
    spare = max(width - sum(sizes.values()), 0) // len(sizes)
    names, prices = [], []
    for name, size in sizes.items():
        style, cost = _style(name, current, palette), costs.get(name)
        names.append(Segment(_tab(name, name == current).center(size + spare), style))
        figure = palette.error if cost and not cost.fits else palette.text
        prices.append(Segment(_price(cost).center(size + spare), style + figure))
    return [fit(names, width), fit(prices, width)]


def _count(preview: Preview, palette: Palette) -> Line:
    plan = preview.plan
    style = palette.error + BOLD if plan.excess else palette.strong
    count = Segment(f"{'' if plan.exact else '~'}{counted(plan.tokens, 'token')}", style)
    return [count, Segment(", exact" if plan.exact else ", estimated", palette.muted)]


def _saving(preview: Preview, palette: Palette) -> Line:
    full = preview.costs.get("full")
    percent = 100 * (full.tokens - preview.plan.tokens) // full.tokens if full else 0
    trims = preview.plan.selection.start > 0 and percent > 0
    return [
        Segment(" · ", palette.muted),
        Segment(f"{percent}% less than full", palette.success),
    ] * trims


def _within_budget(preview: Preview) -> bool:
    plan = preview.plan
    return strategies()[plan.strategy].budgeted and plan.tokens <= plan.limits.budget


def _bar(preview: Preview, palette: Palette, width: int) -> Line:
    """As long as the budget, or else the window with the reply's reserve marked."""
    plan, limits = preview.plan, preview.plan.limits
    whole = limits.budget if _within_budget(preview) else max(limits.window, plan.tokens)
    looks = {"fixed": ("█", palette.warning), "summary": ("▓", palette.accent)}
    looks |= {"history": ("█", palette.primary), "draft": ("▒", palette.secondary)}
    ends = accumulate((preview.outline.shares[name] for name in looks), initial=0)
    bar = [("·", palette.muted)] * width
    for look, (start, end) in zip(looks.values(), pairwise(ends), strict=True):
        for cell in range(-(-start * width // whole), min(-(-end * width // whole), width)):
            bar[cell] = (look[0], palette.error) if plan.excess else look
    if not _within_budget(preview):
        reserve = max(limits.window - limits.reserve, 0) * width // whole
        bar[min(reserve, width - 1)] = ("╎", palette.warning)
    return [Segment(glyph * len(list(run)), style) for (glyph, style), run in groupby(bar)]


def _scale(preview: Preview, palette: Palette) -> Line:
    limits = preview.plan.limits
    texts = [f"of the {limits.window:,} window", f" · ╎ {limits.reserve:,} for the reply"]
    if _within_budget(preview):
        texts = [f"of the {limits.budget:,} budget", f" · window {limits.window:,}"]
    return [Segment(text, palette.muted) for text in texts]


def _sentence(preview: Preview, palette: Palette) -> Line:
    return [Segment(f"{preview.plan.strategy}: ", palette.primary), Segment(preview.plan.sentence)]


def _cautions(preview: Preview, palette: Palette, width: int) -> list[Line]:
    plan = preview.plan
    cautions = [
        (plan.refusal, palette.error),
        (plan.warning, palette.warning),
        (plan.why_estimated and f"~ because {plan.why_estimated}", palette.muted),
    ]
    return [line for text, style in cautions if text for line in paragraph(text, style, width)]


def _wait(preview: Preview, palette: Palette) -> Line:
    session, forecast = preview.session, preview.forecast
    if preview.in_flight:
        return [Segment("this request is being answered", palette.muted)]
    if session.activity and not session.replying:
        return [Segment(f"meanwhile: {session.activity.label}", palette.accent)]
    if forecast is None:
        return []
    cached = f"~{forecast.cached:,} cached" if forecast.cached else "none cached"
    parts = ["model to load" if forecast.loads_model else cached, f"{forecast.unread:,} to read"]
    if forecast.seconds is not None:
        parts.append(f"about {duration(max(forecast.seconds, 0.1))}")
    return [Segment(" · ".join(parts), palette.muted)]
