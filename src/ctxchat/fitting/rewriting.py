"""Applying a plan's blocks to another program's request, in that program's own spelling."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.backends.base import Backend
from ctxchat.backends.routes import ClientRequest, read_request
from ctxchat.backends.routes.tool_lists import without_tools
from ctxchat.backends.routes.writing import Edits, edited
from ctxchat.context.input import Selection
from ctxchat.context.layout import quoted_text
from ctxchat.context.plan import Plan
from ctxchat.core.records import PromptMessage, Status

SENT = ("sent", "shortened")
NO_DRAFT = -1
"""The draft's position in a request that has no message of the user's."""


class Rewritten(NamedTuple):
    client: ClientRequest
    """The request to send. It is the very one given, if nothing had to change."""
    origins: Sequence[int | None]
    """For each item of its list, the index in the list given. `None` for a new one."""
    statuses: Sequence[Status]
    """For each message of the request given."""

    @classmethod
    def unchanged(cls, client: ClientRequest) -> "Rewritten":
        return cls(client, range(client.length), ["sent"] * len(client.entries))


class Rewriter:
    """Applies plans to one client's request."""

    def __init__(self, client: ClientRequest, positions: Sequence[int], server: Backend) -> None:
        """`positions` has the place in the client's request of each message that is planned."""
        self._client, self._positions, self._server = client, positions, server
        self._last: tuple[Selection, Rewritten] | None = None

    def apply(self, plan: Plan) -> Rewritten:
        """The plan that was measured last is the one sent, and is not applied twice."""
        if self._last is None or self._last[0] is not plan.selection:
            self._last = plan.selection, self._rewritten(plan)
        return self._last[1]

    def _rewritten(self, plan: Plan) -> Rewritten:
        client, positions = self._client, self._positions
        blocks, statuses = plan.blocks, list(Rewritten.unchanged(client).statuses)
        for position, status in zip(positions, blocks.statuses(), strict=True):
            if position != NO_DRAFT:
                statuses[position] = status
        passages = [block.sent for block in blocks.tail if block.kind == "passage"]
        prefixes = (
            {positions[len(plan.history.messages)]: quoted_text(passages, [])} if passages else {}
        )
        if plan.selection.ledger:
            first = next(at for at in positions if at != NO_DRAFT and statuses[at] in SENT)
            prefixes[first] = f"{plan.selection.ledger}\n\n{prefixes.get(first, '')}"
        edits = Edits(
            left_out={at for at, status in enumerate(statuses) if status not in SENT},
            replaced={
                positions[block.source.message or 0]: block.short_form
                for block in blocks.chosen
                if block.status == "shortened"
            },
            prefixes=prefixes,
            summary=plan.selection.summary,
            default_system=plan.context.model.system,
            reads_developer=not self._server.loads_on_demand,
        )
        unoffered = left_out_of(plan)
        if not (edits.left_out or edits.replaced or edits.prefixes or edits.summary or unoffered):
            return Rewritten.unchanged(client)
        sent, origins = edited(client, edits)
        return Rewritten(
            read_request(client.route, without_tools(sent, unoffered)), origins, statuses
        )


def left_out_of(plan: Plan) -> frozenset[str]:
    """The names of the tools that were not chosen."""
    tools, offered = plan.context.available_tools, plan.context.offered
    return frozenset(tool.name for tool in tools) - offered if offered else frozenset()


def as_read(client: ClientRequest, server: Backend) -> tuple[PromptMessage, ...]:
    """The messages as this server hands them to the template."""
    if not server.loads_on_demand:
        return client.request.messages
    return read_request(client.route, client.sent, as_ollama=True).request.messages
