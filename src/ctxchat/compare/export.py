"""The results as JSON and as CSV."""

import csv
import io
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from ctxchat.compare.results import FIGURES, Results, Sample, StepResult, Variant
from ctxchat.compare.totals import totals
from ctxchat.compare.verdict import headline, verdict
from ctxchat.core.display import visible

_MACHINE_COLUMNS = (
    *("model", "digest", "quantization", "ollama", "ctxchat", "python", "hardware", "started"),
    *("server", "server_version"),
)
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def as_json(results: Results) -> dict[str, Any]:
    design, machine = results.design, results.machine
    settings = asdict(design.settings) | {
        "num_ctx": results.limits.window,
        "budget": results.limits.budget,
    }
    return {
        "scenario": design.scenario.name,
        "ending": results.ending,
        "error": results.error or None,
        "strategies": list(design.strategies),
        "budgets": list(design.budgets),
        "runs": design.runs,
        "headline": headline(results),
        "questions": design.scenario.questions,
        "totals": [
            asdict(variant) | asdict(totals(results, name))
            for name, variant in results.variants.items()
        ],
        "settings": {k: v for k, v in settings.items() if k not in ("strategy", "model")},
        "model": machine.model,
        "model_digest": machine.digest,
        "quantization": machine.quantization,
        "versions": {name: getattr(machine, name) for name in ("ctxchat", "ollama", "python")},
        "server": {"name": machine.server, "version": machine.server_version or None},
        "hardware": machine.hardware,
        "started": machine.started,
        "history": [
            {"step": number, "say": turn.draft.text, "reply": results.history.get(number)}
            for number, turn in enumerate(design.scenario.turns, 1)
        ],
        "steps": [
            asdict(variant) | _step(step)
            for name, variant in results.variants.items()
            for step in results.steps(name)
        ],
        "verdict": verdict(results),
    }


def _step(step: StepResult) -> dict[str, Any]:
    spreads = {figure: step.spread(figure) for figure in FIGURES}
    request = next((sample.request for sample in step.samples if sample.request), None)

    def flags(where: str, index: int) -> list[bool | None]:
        each = (sample and getattr(sample, where) for sample in step.runs)
        return [found[index] if found else None for found in each]

    return {
        "step": step.number,
        **{figure: [_rounded(value) for value in step.values(figure)] for figure in FIGURES},
        "mean": {figure: found and _rounded(found.mean) for figure, found in spreads.items()},
        "sd": {figure: found and _rounded(found.sd) for figure, found in spreads.items()},
        "facts": [
            {"fact": fact, "in_request": flags("in_request", i), "in_answer": flags("in_answer", i)}
            for i, fact in enumerate(step.turn.expect)
        ],
        "right": step.values("right") if step.turn.is_question else [None] * len(step.runs),
        "rejected": [sample and list(sample.rejected) for sample in step.runs],
        "outcome": [sample.outcome if sample else "not_run" for sample in step.runs],
        "remark": [(sample and sample.remark) or None for sample in step.runs],
        "sent": [(sample and sample.sent) or None for sample in step.runs],
        "reply": [sample and sample.reply for sample in step.runs],
        "request": request and request.as_json(),
    }


def as_csv(results: Results) -> bytes:
    """A row for each step of each run. The byte order mark makes Excel read it as UTF-8."""
    rows = [
        _row(results, variant, step, run, sample)
        for name, variant in results.variants.items()
        for step in results.steps(name)
        for run, sample in enumerate(step.runs, 1)
        if sample
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    if rows:
        writer.writerow(rows[0].keys())
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _row(
    results: Results, variant: Variant, step: StepResult, run: int, sample: Sample
) -> dict[str, object]:
    machine, settings = results.machine, results.design.settings

    def missing(flags: tuple[bool, ...] | None) -> str:
        each = zip(step.turn.expect, flags or (), strict=False)
        return _quoted(fact for fact, found in each if not found)

    return {
        "scenario": results.design.scenario.name,
        "strategy": variant.strategy,
        "step": step.number,
        "run": run,
        "outcome": sample.outcome,
        **{figure: _rounded(getattr(sample, figure)) for figure in FIGURES},
        "facts": len(step.turn.expect),
        "facts_in_request": None if sample.in_request is None else sum(sample.in_request),
        "facts_in_answer": None if sample.in_answer is None else sum(sample.in_answer),
        "missing_from_request": missing(sample.in_request),
        "missing_from_answer": missing(sample.in_answer),
        "remark": sample.remark,
        "sent": sample.sent,
        "reply": sample.reply,
        "num_ctx": results.limits.window,
        "budget": variant.budget or results.limits.budget,
        **{name: getattr(settings, name) for name in ("last", "max_reply", "seed", "temperature")},
        **{name: getattr(machine, name) for name in _MACHINE_COLUMNS},
        "right": int(sample.right) if step.turn.is_question else None,
        "rejected": _quoted(sample.rejected),
    }


def _quoted(texts: Iterable[str]) -> str:
    # In quotes, or a spreadsheet would turn a lone 2.30 or 1-5 into a number or a date.
    return "; ".join(f"“{text}”" for text in texts)


def _cell(value: object) -> object:
    """A CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text[:1] == "\t" else text


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
