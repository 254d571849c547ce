"""The results as a Markdown report."""

from collections.abc import Iterable, Sequence

from ctxchat.compare import tables
from ctxchat.compare.results import Results
from ctxchat.compare.verdict import headline, verdict
from ctxchat.core.display import markdown_escaped

MAX_TEXT_LENGTH = 5000


def as_markdown(results: Results) -> str:
    scenario, machine = results.design.scenario, results.machine
    blocks = [f"# {_text(scenario.name)}", _text(scenario.about), _text(headline(results))]
    if results.samples:
        rows = ([name, *tables.overview_cells(results, name)] for name in results.variants)
        blocks += [_table(tables.OVERVIEW_HEADINGS, rows), tables.OVERVIEW_KEY]
    blocks += ["## Verdict", _list(verdict(results))]
    if results.samples:
        rows = (
            [name, str(step.number), *tables.step_cells(step)]
            for name in results.variants
            for step in results.steps(name)
        )
        headings = ["strategy", *tables.STEP_HEADINGS]
        blocks += ["## Steps", _table(headings, rows), tables.step_key(results)]
    blocks += ["## Measured with", _list([machine.software, machine.hardware, results.method])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        padded = [*map(_text, cells), *[""] * (len(headings) - len(cells))]
        return f"| {' | '.join(padded)} |"

    return "\n".join([line(headings), "|---|" + "--:|" * (len(headings) - 1), *map(line, rows)])


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _text(text: str) -> str:
    return markdown_escaped(text, MAX_TEXT_LENGTH)
