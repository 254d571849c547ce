"""The results as a figure for a paper. Importing this needs the `plot` extra."""

import io
import textwrap
import warnings
from collections.abc import Mapping
from contextlib import suppress
from math import nan
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from rich.cells import cell_len

from ctxchat.compare.results import Results
from ctxchat.compare.scenario import style_for
from ctxchat.compare.stats import Spread
from ctxchat.compare.totals import totals
from ctxchat.compare.verdict import headline
from ctxchat.core.display import one_line

# Okabe and Ito's colours, with a marker and a dash each, for colour-blind readers and grey prints.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#6B6B6B", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "*", "h")
_DASHES = ("-", "--", "-.", ":")
_GREY = "#444444"
_FONT = "DejaVu Sans"
_STYLE: Any = {
    "font.family": _FONT,
    "font.size": 8,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "errorbar.capsize": 2,
    "lines.linewidth": 1.1,
}
WIDTH_INCHES = 7.2
"""The text width of a two-column page."""
FEW_POINTS = 12


class Fonts(NamedTuple):
    """The font families for a figure, and the characters that none of them has."""

    families: list[str]
    missing: str


class _Total(NamedTuple):
    """A panel that shows one field of `Totals`."""

    field: str
    title: str
    unit: str
    most: int | None = None


def render(results: Results, kind: str) -> bytes:
    """The figure as a file's bytes. `kind` is png, svg or pdf."""
    # Publishers ask for TrueType (42), but a fallback font may have outlines of another kind.
    style = _STYLE | {"pdf.fonttype": 42 if fonts(results).families == [_FONT] else 3}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        image = io.BytesIO()
        draw(results).savefig(image, format=kind, dpi=300, facecolor="white")
    return image.getvalue()


def fonts(results: Results) -> Fonts:
    """The usual font, then installed ones for the caption's characters that it lacks."""
    families, missing = [], set(_caption(results)) - {"\n"}
    # The disk is searched, since matplotlib's cached list lacks fonts that were installed later.
    for path in (font_manager.findfont(_FONT), *sorted(font_manager.findSystemFonts())):
        with suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            found = {char for char in missing if font.get_char_index(ord(char))}
            if found and "Last" not in font.family_name:  # Last Resort has a box for everything.
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
        if not missing:
            break
    return Fonts(families, "".join(sorted(missing)))


@matplotlib.rc_context(_STYLE)
def draw(results: Results) -> Figure:
    """Tokens, time and right answers: by budget in a sweep, else as bars above the steps."""
    scenario, sweep = results.design.scenario, len(results.design.budgets) > 1
    panels = [
        _Total("all_tokens", "(a) Tokens in all", "tokens"),
        _Total("total_s", "(b) Time in all", "seconds"),
    ]
    if scenario.questions:
        count = scenario.questions
        panels.append(_Total("right", "(c) Right answers", f"answers, of {count}", count))
    elif count := scenario.facts:
        panels.append(_Total("facts_sent", "(c) Facts sent", f"facts, of {count}", count))

    heights = [2.1] if sweep else [0.7 + 0.22 * len(results.variants), 2.0]
    figure = Figure(figsize=(WIDTH_INCHES, sum(heights) + 1.5), layout="constrained")
    figure.suptitle(textwrap.fill(headline(results), 84), x=0.01, ha="left", size=10, weight="bold")
    caption = figure.supxlabel(_caption(results), x=0.01, ha="left", size=7, color=_GREY)
    caption.set(fontfamily=fonts(results).families, linespacing=1.4)
    rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for axes, panel in zip(rows[0].subplots(1, len(panels), sharey=not sweep), panels, strict=True):
        axes.set_title(panel.title)
        (_by_budget if sweep else _bars)(axes, results, panel)
    if not sweep:
        tokens, time = rows[1].subplots(1, 2)
        _by_step(tokens, results, "prompt_tokens", "Prompt at each step", "tokens")
        _by_step(time, results, "total_s", "Time at each step", "seconds")
        budget = max(results.design.budgets, default=results.limits.budget)
        if budget < tokens.get_ylim()[1]:
            tokens.axhline(budget, color="#AAAAAA", zorder=0, label="budget")
    handles, labels = rows[-1].axes[0].get_legend_handles_labels()
    if handles:
        rows[-1].legend(handles, labels, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _caption(results: Results) -> str:
    scenario, machine = results.design.scenario, results.machine
    notes = ["Totals count every prompt and reply."]
    if results.design.runs > 1:
        notes.append("Values are means over runs, with error bars of one standard deviation.")
    for name in results.variants:
        if (steps := totals(results, name).steps) < len(scenario.turns):
            notes.append(f"{name} answered only {steps} of {len(scenario.turns)} steps.")
    lines = [
        ": ".join(
            filter(None, [f"Scenario {one_line(scenario.name)}", one_line(scenario.about, 200)])
        ),
        " ".join([*notes, one_line(results.error, 200)]),
        results.method,
        one_line(f"{machine.software} · {machine.hardware} · {machine.started[:10]}", 320),
    ]
    # A Chinese character is twice as wide as a letter.
    return "\n".join(textwrap.fill(line, 136 * len(line) // cell_len(line)) for line in lines)


def _bars(axes: Axes, results: Results, panel: _Total) -> None:
    """A bar for each variant, with its value at the end."""
    names, turns = [], len(results.design.scenario.turns)
    for row, (name, variant) in enumerate(results.variants.items()):
        total = totals(results, name)
        names.append(name if total.steps == turns else f"{name} ({total.steps}/{turns} steps)")
        value: Spread | None = getattr(total, panel.field)
        end, label = 0.0, "not measured"
        if value:
            colour = style_for(variant.strategy, _COLOURS)
            axes.barh(row, value.mean, 0.62, xerr=value.sd or None, color=colour)
            end = value.mean + (value.sd or 0)
            label = f"{value.mean:,.0f}" if value.mean >= 100 else f"{round(value.mean, 2):.3g}"
        axes.annotate(label, (end, row), (3, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    right = max(panel.most or 0, axes.dataLim.x1, 0.01) * 1.33
    axes.set(xlabel=panel.unit, xlim=(0, right), ylim=(len(names) - 0.4, -0.6))
    _ticks(axes.xaxis, panel.most)


def _by_budget(axes: Axes, results: Results, panel: _Total) -> None:
    """A line for each strategy. One that has no budget is level."""
    budgets = results.design.budgets
    lines: dict[str, dict[int, Spread | None]] = {}
    for name, variant in results.variants.items():
        value = getattr(totals(results, name), panel.field)
        points = dict.fromkeys([variant.budget] if variant.budget else budgets, value)
        lines.setdefault(variant.strategy, {}).update(points)
    for strategy, points in lines.items():
        _line(axes, strategy, points)
    axes.set_xscale("log")
    axes.set_xticks(budgets, map(str, budgets), rotation=45 if len(budgets) > 4 else 0)
    axes.minorticks_off()
    _frame(axes, "budget (tokens, log scale)", panel.unit, panel.most)


def _by_step(axes: Axes, results: Results, field: str, title: str, unit: str) -> None:
    for name, variant in results.variants.items():
        _line(axes, variant.strategy, {s.number: s.spread(field) for s in results.steps(name)})
    axes.set_title(title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    _frame(axes, "step", unit)


def _line(axes: Axes, strategy: str, points: Mapping[int, Spread | None]) -> None:
    errors = [value.sd if value and value.sd else nan for value in points.values()]
    drawn = axes.errorbar(
        list(points),
        [value.mean if value else nan for value in points.values()],
        errors if any(error > 0 for error in errors) else None,
        label=strategy, color=style_for(strategy, _COLOURS), elinewidth=0.7,
        linestyle=style_for(strategy, _DASHES), marker=style_for(strategy, _MARKERS),
        # Hollow markers let equal values all show.
        fillstyle="none", markersize=5, markevery=1 + len(points) // FEW_POINTS,
        capsize=2 if len(points) < FEW_POINTS else 0,
    )  # fmt: skip
    drawn.lines[0].set_clip_on(False)  # A marker at zero shows whole.


def _frame(axes: Axes, x_label: str, y_label: str, most: int | None = None) -> None:
    top = max(most or 0, axes.dataLim.y1, 0.01) * 1.08
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, top), axisbelow=True)
    axes.grid(axis="y", color="#EBEBEB")
    _ticks(axes.yaxis, most)


def _ticks(axis: Axis, most: int | None) -> None:
    """A few round ticks. A count that cannot pass `most` has whole ones up to that."""
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    if most:
        axis.set_ticks(range(0, most + 1, 1 + most // 6))
