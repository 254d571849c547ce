"""The top of the panel: each strategy's cost, the count, the budget bar and what is trimmed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise

from rich.segment import Segment
from rich.style import Style

from ctxchat.context.strategies import FULL, strategies
from ctxchat.context.view import RequestView
from ctxchat.core.display import counted, duration, one_line
from ctxchat.models.prompt_cache import Forecast
from ctxchat.planning.planner import Cost
from ctxchat.ui.text.lines import Line, cells, clickable, fit, joined, paragraph, wrap
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.words import short_model, usage_lines

LONGEST_NAME = 16
NEXT_REQUEST = "Next request"


@dataclass(frozen=True)
class Gauge:
    view: RequestView | None
    """`None` until the request is counted."""
    footer: Callable[[Palette], Line] = lambda palette: []
    strategy: str = ""
    """The one in use. With it, the strategies are offered in place of the request's title."""
    costs: Mapping[str, Cost] = field(default_factory=dict)
    measure: str = ""
    """What the count is of, where that is not simply the request."""
    refusal_told: bool = False
    """A dialog is saying why the request does not fit."""

    def draw(self, palette: Palette, width: int) -> list[Line]:
        """For the side panel."""
        view = self.view
        head = [self._title(palette), *(self._columns(palette, width) if self.strategy else [])]
        if view is None:
            return [*head, [], [Segment("counting…", palette.muted)], *[[]] * 6]
        count = [
            *_count(view, palette, self.measure),
            *_saving(view, self.costs.get(FULL), palette),
        ]
        said = wrap(_sentence(view, palette, named=not self.strategy), width)
        bar = _bar(view, palette, width, view.reserve)
        return [
            *(fit(line, width) for line in (*head, [], count, bar)),
            *wrap(_scale(view, palette), width),
            *(wrap(_legend(view, palette), width) or [[]]),
            *said,
            *[[]] * (2 - len(said)),
            *self._cautions(view, palette, width),
            fit(self.footer(palette), width),
        ]

    def draw_small(self, palette: Palette, width: int) -> list[Line]:
        """Three lines above the composer, for when the side panel is not there."""
        view = self.view
        head = self._row(palette, width) if self.strategy else [fit(self._title(palette), width)]
        if view is None:
            return [*head, [Segment("counting…", palette.muted)], []]
        if view.usage:
            title = [
                *self._title(palette),
                Segment(" · ", palette.muted),
                *_sentence(view, palette, named=True),
            ]
            return [fit(title, width), *usage_lines("", view.usage, palette, width), []][:3]
        count, end = _count(view, palette, self.measure), self.footer(palette)
        end = end if end and width - cells([*count, *end]) >= 14 else _scale(view, palette)[:1]
        bar = _bar(view, palette, max(width - cells([*count, *end]) - 2, 4), reserve=0)
        middle = fit([*count, Segment(" "), *bar, Segment(" "), *end], width)
        said = wrap(_sentence(view, palette, named=not self.strategy), width)[:2]
        return [*head, middle, *said, *self._cautions(view, palette, width)]

    def _cautions(self, view: RequestView, palette: Palette, width: int) -> list[Line]:
        cautions = [
            ("" if self.refusal_told else view.refusal, palette.error),
            (view.warning, palette.warning),
            (view.why_estimated and f"~ because {view.why_estimated}", palette.muted),
        ]
        return [line for text, style in cautions if text for line in paragraph(text, style, width)]

    def _title(self, palette: Palette) -> Line:
        if self.strategy:
            unit = Segment(" · tokens under each strategy", palette.muted)
            return [Segment(NEXT_REQUEST, palette.accent + BOLD), unit]
        title, model = (self.view.title, self.view.model) if self.view else ("", "")
        return joined(
            [Segment(title, palette.accent + BOLD), Segment(short_model(model))], palette.muted
        )

    def _style(self, name: str, palette: Palette) -> Style:
        style = palette.primary + BOLD + palette.chosen if name == self.strategy else palette.muted
        return clickable(style, f"strategy {name}")

    def _choice(self, name: str, palette: Palette, price: str = "", size: int = 0) -> Segment:
        text = f"{one_line(name, LONGEST_NAME)} {price}".strip()
        label = f"[{text}]" if name == self.strategy else f" {text} "
        return Segment(label.center(size), self._style(name, palette))

    def _row(self, palette: Palette, width: int) -> list[Line]:
        """Each strategy beside its cost, or the names alone if that is too wide."""
        row = [self._choice(name, palette, _price(self.costs.get(name))) for name in strategies()]
        if cells(titled := [Segment("tokens: ", palette.muted), *row]) <= width:
            return [titled]
        return [row] if cells(row) <= width else self._columns(palette, width)[::2]

    def _columns(self, palette: Palette, width: int) -> list[Line]:
        """Each strategy above its cost, in as many bands as the width needs."""
        bands: list[dict[str, int]] = []
        for name in strategies():
            size = max(min(len(name), LONGEST_NAME) + 2, 7)
            if not bands or sum(bands[-1].values()) + size > width:
                bands.append({})
            bands[-1][name] = size
        lines = []
        for band in bands:
            spare = max(width - sum(band.values()), 0) // len(band)
            names, prices = [], []
            for name, size in band.items():
                names.append(self._choice(name, palette, size=size + spare))
                cost = self.costs.get(name)
                figure = palette.error if cost and not cost.fits else palette.text
                style = self._style(name, palette) + figure
                prices.append(Segment(_price(cost).center(size + spare), style))
            lines += [names, prices]
        return lines


def wait_line(in_flight: bool, forecast: Forecast | None, palette: Palette) -> Line:
    """The footer of the next request."""
    if in_flight:
        return [Segment("this request is being answered", palette.muted)]
    if forecast is None or (forecast.seconds is None and not (forecast.cached or forecast.parts)):
        return []  # There is nothing to add to the count.
    if not (forecast.unread or forecast.loads_model):
        return [Segment("the server has it all cached", palette.muted)]
    tokens = counted(forecast.unread, "new token" if forecast.cached else "token")
    work = f"to load, and read {tokens}" if forecast.loads_model else f"to read {tokens}"
    if forecast.parts:
        work += f" in {counted(forecast.parts, 'part')}"
    if forecast.seconds is None:
        return [Segment(f"the model has {work}", palette.muted)]
    return [Segment(f"takes ~{duration(max(forecast.seconds, 0.1))} {work}", palette.muted)]


def back_hints(palette: Palette) -> Line:
    """The footer of a past request."""
    hints = {"stop": "Esc: the next request", "request": "/request copies it"}
    links = (Segment(text, clickable(palette.muted, action)) for action, text in hints.items())
    return joined(links, palette.muted)


def _price(cost: Cost | None) -> str:
    if cost is None:
        return "…"
    text = str(cost)
    if cost.tokens >= 100_000:
        text = text.replace(f"{cost.tokens:,}", f"{cost.tokens // 1000}k")
    return text if cost.fits else f"{text}!"


def _count(view: RequestView, palette: Palette, measure: str) -> Line:
    style = palette.error + BOLD if view.refusal else palette.strong
    count = Segment(f"{'' if view.exact else '~'}{counted(view.tokens, 'token')}", style)
    after = f" {measure}".rstrip() + (", exact" if view.exact else ", estimated")
    return [count, Segment(after, palette.muted)]


def _saving(view: RequestView, full: Cost | None, palette: Palette) -> Line:
    percent = 100 * (full.tokens - view.tokens) // full.tokens if full and view.trimmed else 0
    saving = Segment(f"{percent}% less than {FULL}", palette.success)
    return [Segment(" · ", palette.muted), saving] if percent > 0 else []


def _looks(palette: Palette) -> dict[str, tuple[str, Style]]:
    """How each share of a request is drawn in the bar, in their order."""
    return {
        "fixed": ("█", palette.warning),
        "summary": ("▓", palette.accent),
        "history": ("█", palette.primary),
        "passages": ("▓", palette.success),
        "draft": ("▒", palette.secondary),
    }


def _legend(view: RequestView, palette: Palette) -> Line:
    line: Line = []
    for share, (glyph, style) in _looks(palette).items():
        if view.shares.get(share, 0) > 0:
            name = {"fixed": "system", "draft": "newest" if view.usage else "draft"}.get(
                share, share
            )
            mark = Segment(glyph, palette.error if view.refusal else style)
            line += [mark, Segment(f"\u00a0{name}  ", palette.muted)]
    return line


def _bar(view: RequestView, palette: Palette, width: int, reserve: int | None) -> Line:
    """As long as the budget, or else the window, with a mark where its `reserve` begins."""
    whole = view.budget or max(view.window, view.tokens, 1)
    looks = _looks(palette)
    ends = accumulate((view.shares.get(name, 0) for name in looks), initial=0)
    bar = [("·", palette.muted)] * width
    for look, (start, end) in zip(looks.values(), pairwise(ends), strict=True):
        for cell in range(-(-start * width // whole), min(-(-end * width // whole), width)):
            bar[cell] = (look[0], palette.error) if view.refusal else look
    if reserve and not view.budget:
        mark = max(view.window - reserve, 0) * width // whole
        bar[min(mark, width - 1)] = ("╎", palette.warning)
    return [Segment(glyph * len(list(run)), style) for (glyph, style), run in groupby(bar)]


def _scale(view: RequestView, palette: Palette) -> Line:
    texts = [f"of the {view.window:,} limit" if view.window else ""]
    if view.budget:
        texts = [f"of the {view.budget:,} budget"]
    elif view.reserve:
        texts.append(f" · ╎ keeps {view.reserve:,} free for the reply")
    return [Segment(text, palette.muted) for text in texts]


def _sentence(view: RequestView, palette: Palette, *, named: bool) -> Line:
    name = f"{view.strategy}: " if named and view.strategy else ""
    return [Segment(name, palette.primary), Segment(view.sentence)]
