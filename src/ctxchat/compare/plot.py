"""The results as a figure. Importing this needs the `plot` extra."""

import io
import textwrap
import warnings
from collections.abc import Callable
from math import nan
from operator import methodcaller
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ctxchat.compare.results import Results, StepResult
from ctxchat.compare.scenario import style_for
from ctxchat.compare.stats import Spread
from ctxchat.compare.verdict import headline
from ctxchat.core.display import one_line

# Okabe and Ito's colours, and a marker each, for colour-blind readers and grey prints.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#6B6B6B", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "*", "h")
_GREY = "#555555"
_STYLE: Any = {
    "font.size": 14,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.titlelocation": "left",
    "axes.titlesize": 14,
    "axes.titleweight": "bold",
    "axes.titlepad": 12,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
}
FEW_STEPS = 12


def render(results: Results, kind: str) -> bytes:
    """The figure as a file's bytes. `kind` is png, svg or pdf."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        image = io.BytesIO()
        draw(results).savefig(image, format=kind, dpi=200, facecolor="white")
    return image.getvalue()


@matplotlib.rc_context(_STYLE)
def draw(results: Results) -> Figure:
    figure, footer = Figure(figsize=(14, 8)), _footer(results)
    bottom = 0.155 + 0.027 * footer.count("\n")
    grid = figure.add_gridspec(
        2, 3, left=0.065, right=0.98, top=0.78, bottom=bottom, hspace=0.62, wspace=0.25,
        width_ratios=(2.1, 1, 1),
    )  # fmt: skip
    with_facts = results.design.scenario.has_facts
    tokens = figure.add_subplot(grid[:, 0])
    _panel(tokens, results, "Prompt tokens", lambda step: step.spread("prompt_tokens"))
    _annotate(tokens, results)
    panels: list[tuple[Any, str, str]] = [
        (grid[0, 1], "Time to first token (s)", "first_token_s"),
        (grid[0, 2], "Total time (s)", "total_s"),
        (grid[1, 1] if with_facts else grid[1, 1:], "Prompt + summary calls", "cost_tokens"),
    ]
    for place, title, name in panels:
        _panel(figure.add_subplot(place), results, title, methodcaller("spread", name))
    if with_facts:
        _facts(figure.add_subplot(grid[1, 2]), results)

    name = one_line(results.design.scenario.name, 30)
    figure.text(0.02, 0.945, headline(results) or "Prompt tokens by step", size=22, weight="bold")
    about = one_line(results.design.scenario.about, 95)
    subtitle = f"Scenario {name}: {about}" if about else f"Scenario {name}"
    figure.text(0.02, 0.9, subtitle, color=_GREY)
    figure.legend(
        *tokens.get_legend_handles_labels(),
        loc="upper left", bbox_to_anchor=(0.012, 0.893), ncols=7, frameon=False,
    )  # fmt: skip
    figure.text(0.02, 0.02, footer, size=10.5, color=_GREY, linespacing=1.5, va="bottom")
    return figure


def _footer(results: Results) -> str:
    machine = results.machine
    bars = "Means, with bars of one standard deviation. " if results.design.runs > 1 else ""
    notes = [
        f"{bars}Total time includes summary calls. {results.method}",
        f"{machine.software} · {machine.hardware} · {machine.started[:10]}",
        results.error,
    ]
    return "\n".join(textwrap.fill(one_line(note, 320), 170) for note in notes if note)


def _panel(
    axes: Axes, results: Results, title: str, of: Callable[[StepResult], Spread | None]
) -> None:
    turns = len(results.design.scenario.turns)
    few = turns <= FEW_STEPS
    for index, name in enumerate(results.strategies):
        steps = results.steps(name)
        spreads = [of(step) for step in steps]
        errors = [found.sd if found and found.sd else nan for found in spreads]
        axes.errorbar(
            [step.number for step in steps],
            [found.mean if found else nan for found in spreads],
            errors if any(error > 0 for error in errors) else None,
            label=name, color=style_for(name, _COLOURS), marker=style_for(name, _MARKERS),
            # Each marker is smaller than the last, so that equal values all show.
            markersize=max(10 - index, 3) * (1 if few else 0.4),
            linewidth=2.4 if few else 1.8, elinewidth=1.3 if few else 0.7, capsize=4 if few else 0,
        )  # fmt: skip
    _frame(axes, title, turns)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.04)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))


def _frame(axes: Axes, title: str, turns: int) -> None:
    axes.set_title(title)
    axes.set_xlabel("step", color=_GREY)
    axes.set_xlim(0.7 - turns * 0.01, turns * 1.01 + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def _annotate(axes: Axes, results: Results) -> None:
    """The budget, each line's last value, and the steps that could not be measured."""
    label: str | None = "not measured"
    ends = []
    for name in results.strategies:
        steps, colour = results.steps(name), style_for(name, _COLOURS)
        for step in steps:
            if not step.answered:
                size = step.spread("predicted_tokens")
                axes.plot(
                    step.number, size.mean if size else 0, "x",
                    color=colour, markersize=8, markeredgewidth=2, label=label, clip_on=False,
                )  # fmt: skip
                label = None
        counted = [(s.number, found.mean) for s in steps if (found := s.spread("prompt_tokens"))]
        ends += [(size, number, colour) for number, size in counted[-1:]]
    top = max(axes.dataLim.ymax * 1.1, 1)
    axes.set_ylim(0, top)
    left, right = axes.get_xlim()
    axes.set_xlim(left, right + (right - left) * 0.08)
    levels = {"budget": results.limits.budget, "context limit": results.limits.window}
    for name, level in levels.items():
        if level < top:
            axes.axhline(level, color=_GREY, linestyle=":", linewidth=1.3)
            # A growing line crosses a low level on the left, and a high one on the right.
            x = left + (right - left) * (0.7 if level < top * 0.3 else 0.01)
            axes.text(x, level + top * 0.012, f"{name} {level:,}", color=_GREY, size=12)
    floor = 0.0
    for end, number, colour in sorted(ends):
        floor = max(end, floor + top * 0.045)
        x = number + (right - left) * 0.025
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(x, floor, f"{end:,.0f}", color=colour, weight="bold", va="center", bbox=box)


def _facts(axes: Axes, results: Results) -> None:
    """How many expected facts each request held, at the last step that expects any."""
    turns = results.design.scenario.turns
    number = max(n for n, turn in enumerate(turns, 1) if turn.expect)
    total = len(turns[number - 1].expect)
    for row, name in enumerate(results.strategies):
        found = results.step(name, number).found("in_request")
        if found:
            axes.barh(row, found.mean, 0.36, xerr=found.sd or None, color=style_for(name, _COLOURS))
        count = f"{round(found.mean, 1):g} of {total}" if found else "not measured"
        axes.text(total * 0.02, row - 0.2, f"{name}: {count}", va="bottom", size=11)
    axes.set_title("Facts in the request")
    axes.set_xlabel(f"at step {number}", color=_GREY)
    axes.set(xlim=(0, total), ylim=(len(results.strategies) - 0.6, -0.8), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
