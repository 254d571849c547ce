"""The facts of the turns that a fold covers, in bounded time however many those are."""

from collections.abc import Iterator, Mapping, Sequence

from ctxchat.context.history import History
from ctxchat.context.recall.splitting import split
from ctxchat.context.recall.weighing import weight
from ctxchat.context.summary.facts.extract import file_facts, statements
from ctxchat.context.summary.facts.linking import Subjects
from ctxchat.context.summary.facts.pick import likely, merge_facts
from ctxchat.core.records import Fact, Match, Message, PassageId

OPENING, CLOSING = 30, 300
"""The turns at each end that are read closely. Those between are skimmed."""
SKIMMED_MESSAGES, SKIMMED_CHARACTERS = 2500, 200
"""So many messages of up to this length are skimmed, from each end. Recall finds the rest."""
MIN_SENTENCES = 3
"""A short message of so many sentences stays whole, since they lean on each other."""


def facts_with(
    known: Sequence[Fact], history: History, first: int, stop: int, vectors: Mapping[str, bytes]
) -> tuple[Fact, ...]:
    """The known facts, and those of these live turns. `vectors` has those of some statements."""
    said = list(user_messages(history, first, stop))
    found = [fact for turn, m in said if m.attachments for fact in file_facts(turn, m.attachments)]
    skimmed = [(t, m) for t, m in said[OPENING:-CLOSING] if len(m.content) <= SKIMMED_CHARACTERS]
    del skimmed[SKIMMED_MESSAGES:-SKIMMED_MESSAGES], said[OPENING:-CLOSING]
    found += filter(likely, _weighed(skimmed, vectors))
    return merge_facts(known, [*found, *_weighed(said, vectors)], vectors)


def texts_to_embed(history: History, stop: int) -> list[str]:
    """The statements that a fold up to the live turn `stop` reads closely, the newest first."""
    said = list(user_messages(history, history.covered, stop))
    del said[OPENING:-CLOSING]
    known = [fact.text for fact in history.summary.facts] if history.summary else []
    return [*known, *(text for _, message in said for text in statements(message.content))][::-1]


def user_messages(history: History, first: int, stop: int) -> Iterator[tuple[int, Message]]:
    """Each with the number of its turn."""
    for turn in history.live[first:stop]:
        for message in history.messages[turn.start : turn.stop]:
            if message.opens_turn:
                yield turn.number, message


def _weighed(said: Sequence[tuple[int, Message]], vectors: Mapping[str, bytes]) -> Iterator[Fact]:
    for turn, message in said:
        content = message.content
        weights = {text: weight(text, vectors.get(text), content) for text in statements(content)}
        if len(weights) >= MIN_SENTENCES and len(split(content)) == 1:
            yield Fact(turn, " ".join(content.split()), max(weights.values()))
        else:
            yield from (Fact(turn, text, each) for text, each in weights.items())


def unfolded_follow_ups(history: History) -> list[Match]:
    """Messages on the subject of a summary's fact, in turns that it does not cover yet."""
    subjects, stop = Subjects(history.summary.facts if history.summary else ()), len(history.live)
    said = user_messages(history, max(history.covered, stop - CLOSING), stop)
    return [
        Match(PassageId(message.id, 0, 0), 0, reason="said later of a fact in the summary")
        for turn, message in said
        if len(message.content) <= SKIMMED_CHARACTERS
        and (fact := subjects.followed_by(message.content, turn))
        and likely(fact)
    ][::-1]
