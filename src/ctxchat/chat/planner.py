"""Planning for a stored chat: its branch, settings and model go to the `Planner`."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ctxchat.chat.conversation import Conversation, is_withdrawn
from ctxchat.chat.file_reader import Written
from ctxchat.chat.setup import ChatSetup
from ctxchat.chat.sharing import Sharing
from ctxchat.chat.tools import ChatTools
from ctxchat.context.documents.oversized import with_files_as_sent
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Draft, Message, PassageId
from ctxchat.core.settings import Settings
from ctxchat.models.connection import Model
from ctxchat.models.embedders import Embedders
from ctxchat.models.job import Job
from ctxchat.planning.histories import Branch
from ctxchat.planning.measuring import within_budget
from ctxchat.planning.planner import Cost, Planner, cost_once_summarized
from ctxchat.planning.saved import Saved
from ctxchat.store.store import Store


class _InDatabase(Saved):
    """A database that cannot be written to only costs the time to work these out again."""

    def __init__(self, conversation: Conversation, store: Store) -> None:
        self._conversation, self._store = conversation, store

    async def counts(self, counter: str) -> dict[int, int]:
        return await self._store.messages.counts(self._conversation.chat.id, counter)

    async def save_counts(self, counter: str, counts: Mapping[int, int]) -> None:
        with tolerated("storing token counts", StoreError):
            await self._store.messages.keep_counts(counter, counts)

    async def terms(self, messages: Sequence[int]) -> dict[int, str]:
        return await self._store.terms.of_messages(messages)

    async def save_terms(self, terms: Mapping[int, str]) -> None:
        with tolerated("storing passages' terms", StoreError):
            await self._store.terms.save(terms)

    async def vectors(self, model: str, messages: Sequence[int]) -> dict[PassageId, bytes]:
        return await self._store.vectors.of_messages(model, messages)

    async def vectors_by_text(self, model: str, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        return await self._store.vectors.of_texts(model, digests)

    async def save_vectors(
        self, model: str, vectors: Mapping[PassageId, tuple[bytes, bytes]]
    ) -> None:
        with tolerated("storing vectors", StoreError):
            await self._store.vectors.save(model, vectors)


class ChatPlanner:
    """The settings, the model and the job are the chat's own, unless others are given."""

    def __init__(
        self,
        conversation: Conversation,
        setup: ChatSetup,
        sharing: Sharing,
        embedders: Embedders,
        tools: ChatTools,
        unasked: Job,
    ) -> None:
        saved = _InDatabase(conversation, sharing.source.store)
        self.core = Planner(embedders, conversation.reporter, saved)
        self._sharing = sharing
        self._conversation, self._setup, self._unasked = conversation, setup, unasked
        self._tools = tools
        self.written_notes = Written(maxsize=10_000)
        """Kept while the chat is open, so that a reading that was stopped goes on from there."""
        self._models: dict[str, Model] = {}
        """By name, the model that a context was last made for."""

    def replaced_by(self, draft: Draft, instead_of: int | None) -> Message | None:
        """The message whose place the draft takes: the one edited, or one that got no reply."""
        conversation = self._conversation
        if instead_of is not None:
            return conversation.messages[conversation.index(instead_of)]
        last = conversation.messages[-1] if conversation.messages else None
        if not last or last.role != "user" or last.excluded:
            return None
        same = last.as_draft.as_passages(False) == draft.as_passages(False)
        return last if same or is_withdrawn(last) else None

    async def context(
        self,
        draft: Draft,
        instead_of: int | None = None,
        settings: Settings | None = None,
        model: Model | None = None,
        job: Job | None = None,
    ) -> ContextInput:
        conversation = self._conversation
        await conversation.load()
        settings, model = settings or self._setup.settings, model or self._setup.model
        shared = await self._sharing.permitted(settings, model)
        notes = (*shared.notes, *conversation.notes)
        branch = Branch(conversation.messages, notes, conversation.summary, shared.chats)
        if replaced := self.replaced_by(draft, instead_of):
            earlier = conversation.messages[: conversation.index(replaced.id)]
            summary = await conversation.summary_versions.in_force(earlier)
            branch = Branch(earlier, notes, summary, shared.chats)
        enabled = self._tools.enabled
        context = await self.core.context(
            branch,
            draft,
            settings,
            model,
            job or self._unasked,
            server_tools=tuple(tool.schema for tool in enabled),
            pinned_tools=frozenset(t.schema.name for t in enabled if self._tools.has(t, "pinned")),
        )
        self._models[model.info.name] = model
        if draft.attachments and not (replaced and repeats(draft, replaced)):
            return await asyncio.to_thread(with_files_as_sent, context)
        return context

    def model_of(self, context: ContextInput) -> Model:
        return self._models[context.model.name]

    async def plan(
        self, context: ContextInput, job: Job | None = None, *, wait: bool = True
    ) -> Plan:
        return await self.core.plan(
            context, self.model_of(context), job or self._unasked, wait=wait
        )

    async def measured_plan(self, context: ContextInput, job: Job) -> Plan:
        """With the server's count, where that is needed."""
        return await within_budget(await self.plan(context, job), self.model_of(context), job)

    async def index(self) -> None:
        await self._conversation.load()
        others = [m for chat in (await self._sharing.available()).chats for m in chat.messages]
        await self.core.matcher.stored.indexer.catch_up([*others, *self._conversation.messages])

    async def embed(self, context: ContextInput, job: Job | None = None) -> bool:
        """Make missing vectors, for as long as a send may wait. Returns whether it made any."""
        matcher = self.core.matcher
        return await matcher.embed(context, job or self._unasked, matcher.deadline())

    async def alternatives(self, plan: Plan, *, wait: bool = True) -> dict[str, Plan]:
        return {
            name: plan
            if name == plan.strategy
            else await self.plan(plan.context.under(name), wait=wait)
            for name in strategies()
        }

    async def costs(self, plan: Plan, *, wait: bool = True) -> dict[str, Cost]:
        return {
            name: Cost.of(plan) if other is plan else cost_once_summarized(other)
            for name, other in (await self.alternatives(plan, wait=wait)).items()
        }


def repeats(draft: Draft, message: Message) -> bool:
    """Whether the draft is the same as a stored message of the user's."""
    return message.role == "user" and message.as_draft == replace(draft, steps=())
