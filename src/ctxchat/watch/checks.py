"""`--fail-on` and `--expect`: the conditions that a run's calls must meet."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ctxchat.core.display import one_line, some_of
from ctxchat.watch.analysis.why import why_in_call
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

ANY = "any"
FAILED_STATUS = 4


class Checks:
    """`add` each call in order, and then ask for the `failures`."""

    def __init__(self, codes: Collection[str], phrases: Sequence[str]) -> None:
        self._codes = codes
        self._any_call = False
        self._found = defaultdict[str, list[str]](list)
        self._measured: set[int] = set()
        """The conversations with a call of which it is known what the model read."""
        self._faults: dict[str, dict[int, str]] = {phrase: {} for phrase in phrases}
        """For each phrase and each conversation that had it, why its last call did not read it."""

    def __bool__(self) -> bool:
        return bool(self._codes or self._faults)

    def add(self, exchange: Exchange, report: Report) -> None:
        # A call that only loads a model has none of these.
        self._any_call |= bool(report.title or report.sent or report.findings)
        for code in dict.fromkeys(finding.code for finding in report.findings):
            if code in self._codes or ANY in self._codes:
                self._found[code].append(str(report.id))
        if report.read is not None:
            self._measured.add(report.conversation)
        for phrase, faults in self._faults.items():
            why = why_in_call(phrase, exchange, report)
            if not (why.mentions or report.conversation in faults):
                continue
            if report.read is None:
                fault = "It is not known what the model read."
            elif not why.mentions:
                fault = "The program did not send it again."
            else:
                fault = "" if why.read else why.text
            faults[report.conversation] = fault and f"in call {report.id}. {fault}"

    def failures(self) -> list[str]:
        if self and not self._any_call:
            return ["No call was made to a model, so nothing could be checked."]
        failures = [
            f"--fail-on found {code} in call{'s' if len(calls) > 1 else ''} {some_of(calls, 6)}."
            for code, calls in self._found.items()
        ]
        for phrase, by_conversation in self._faults.items():
            faults = [why for each, why in by_conversation.items() if each in self._measured]
            for fault in filter(None, faults or ["in every call. No model was given it."]):
                failures.append(f"--expect “{one_line(phrase)}” failed {fault}")
        return failures
