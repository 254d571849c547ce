"""Cuts a sentence down to what it states: no lead-in, no filler, no question."""

from collections.abc import Iterator, Sequence, Set
from itertools import groupby

from ctxchat.context.summary.facts.cues import Token
from ctxchat.context.summary.facts.weight import CHATTER, SUBSTANCE, VALUES, weigh
from ctxchat.core.words import unspaced

Clause = list[Token]

ASKED = 1.2
"""What a statement loses for being only part of a question or an order."""
IMPERSONAL = 0.3
"""What is left of a question's weight if it only has a figure: "what is 17 times 23?"."""
STANDING = 1.5
"""What an order gains for holding for the rest of the chat: "keep your answers short"."""
ASIDE = 1.0
"""What a clause loses for standing among others that weigh less."""

_OPENERS = frozenset({"lead", "remember", "thanks", "since", "pause"})
_LINKS = frozenset({"that", "que"})
_JOINERS = frozenset({"and", "but", "y", "pero"})
_SPEAKER = frozenset({"own", "self", "state", "rule", "taste"})
_RELATIVES = frozenset({"where", "when", "donde"})
_FIRM = VALUES | {"rule", "manner", "taste", "state", "decide"}


def statements(tokens: Sequence[Token], question: bool) -> Iterator[tuple[Clause, float]]:
    """Each stretch of the sentence that states something, and its weight."""
    clauses = list(_clauses(tokens))
    asking = [_asks(clause) for clause in clauses]
    if question and clauses and not any(asking):
        asking[-1] = True
    elif not question and _has(list(tokens), {"manner"}):
        # "Write in French, from now on" is a standing order in each of its clauses.
        asking = [False] * len(clauses)
    for asks, group in groupby(zip(asking, clauses, strict=True), key=lambda pair: pair[0]):
        run = [clause for _, clause in group]
        if asks:
            yield from filter(None, map(_asked, run))
        elif kept := _trimmed(run):
            # What was trimmed away still tells whether this is an anecdote.
            whole = weigh([token for clause in run for token in clause])
            personal = any(token.kind in _SPEAKER for token in kept)
            weight = weigh(kept) if personal else (weigh(kept) + whole) / 2
            own = (clause for clause in run if _has(clause, {"own", "self"}))
            yield kept, max([weight, *(weigh(clause) - ASIDE for clause in own)])


def core_end(tokens: Sequence[Token]) -> int | None:
    """Where a statement could stop, if it ends in a remark that a tight budget can do without."""
    clauses = list(_clauses(tokens))
    keep = len(clauses)
    while keep > 1 and _remark(clauses[keep - 1]):
        keep -= 1
    core = [token for clause in clauses[:keep] for token in clause]
    complete = _has(core, VALUES) or (_has(core, _FIRM | {"lasting"}) and _has(core, {"rare"}))
    return core[-1].end if keep < len(clauses) and complete and weigh(core) >= 3 else None


def _remark(clause: Clause) -> bool:
    body = _opened(clause)
    # A short clause is more likely an item of a list.
    if len(body) < 4 or clause[0].word == ":" or _has(body[:2], {"is"}):
        return False
    return not _has(body, _FIRM | {"lasting", "own", "change", "correct"})


def _clauses(tokens: Sequence[Token]) -> Iterator[Clause]:
    """Split at punctuation and at conjunctions, except inside a list or before "who"."""
    clause: Clause = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        ahead = following.kind if following else ""
        if token.kind == "pause":
            starts = not (following and following.word in ("who", "que", "where", "donde"))
        elif token.kind == "so":
            starts = ahead not in ("mood", "common", "rare") or unspaced(token.word)
        else:
            joins = token.word in _JOINERS and ahead in ("own", "self", "they", "ask", "lead")
            # "I found out that I'm diabetic": the news is no part of the story around it.
            reports = token.word in _LINKS and ahead in ("own", "self", "state")
            starts = token.kind == "since" or joins or (reports and _has(clause, CHATTER))
        if starts and _opened(clause):
            yield clause
            clause = []
        clause.append(token)
    if clause:
        yield clause


def _opened(clause: Clause) -> Clause:
    """From the first word that says something."""
    for at, token in enumerate(clause):
        linking = token.word in _LINKS and (
            clause[at - 1].kind in ("remember", "lead") if at else _has(clause[1:2], _SPEAKER)
        )
        if token.kind not in _OPENERS and not linking:
            return clause[at:]
    return []


def _asks(clause: Clause) -> bool:
    body = _opened(clause)
    if not body:
        return False
    if clause[0].word == "¿":
        return True
    if body[0].kind == "so":
        body = body[1:] or body
    kinds = [token.kind for token in body]
    if kinds[0] == "request":
        return "rule" not in kinds[:4] and "not" not in kinds[:4]
    if body[0].word in _RELATIVES and kinds[1:2] in (["self"], ["own"]):
        return False
    # A Chinese question word stands where its answer would.
    return kinds[0] == "ask" or any(t.kind == "ask" and unspaced(t.word) for t in body)


def _asked(clause: Clause) -> tuple[Clause, float] | None:
    """What is worth keeping of a question or an order, and its weight."""
    body = _opened(clause)
    if _has(body, {"manner"}) and not _has(body, {"topic"}):
        return body, weigh(body) + STANDING
    if part := _presupposed(body):
        return part, weigh(part) - ASKED
    if _has(body, {"code"}):
        return body, weigh(body) - ASKED
    if _has(body, {"number"}) or (_has(body, _SPEAKER) and _has(body, {"lasting", "name"})):
        return body, weigh(body) * IMPERSONAL
    return None


def _presupposed(body: Clause) -> Clause:
    """What a question or an order takes for granted, as in "a gift for my sister Inés"."""
    for at, token in enumerate(body):
        before = body[at - 1].kind if at and body[at - 1].word not in _RELATIVES else ""
        if token.kind not in _SPEAKER or (before in ("ask", "request") and token.kind != "own"):
            continue
        rest = [later.kind for later in body[at:]]
        # "What is my favourite colour?" asks for a fact and gives none.
        wanted = before in ("is", "ask") or (unspaced(token.word) and "ask" in rest[:6])
        told = rest.count("rare") + (not _FIRM.isdisjoint(rest)) + ("lasting" in rest) >= 2
        if wanted and VALUES.isdisjoint(rest):
            break
        if told or not VALUES.isdisjoint(rest):
            named = [i for i in range(max(0, at - 4), at) if body[i].kind == "name"]
            return body[min([*named, at]) :]
    return []


def _trimmed(run: list[Clause]) -> Clause:
    while run and _filler(run[-1], last=len(run) > 1):
        run = run[:-1]
    start = next((at for at, clause in enumerate(run) if not _filler(clause, last=False)), len(run))
    # A clause such as "it's 2218" has its subject in the one before.
    if 0 < start < len(run) and _leans(run[start]) and _has(run[start - 1], {"rare", "lasting"}):
        start -= 1
    return _opened([token for clause in run[start:] for token in clause])


def _leans(clause: Clause) -> bool:
    return _has(_opened(clause)[:1], {"is", "they"})


def _has(clause: Clause, kinds: Set[str]) -> bool:
    return any(token.kind in kinds for token in clause)


def _filler(clause: Clause, last: bool) -> bool:
    body = _opened(clause)
    kinds = {token.kind for token in body}
    if kinds & {"code", "number", "date", "change"} or {"correct", "count"} <= kinds:
        return False
    if last and body and body[0].kind == "so":
        return not kinds & (_FIRM | {"rare"})
    if kinds.isdisjoint(SUBSTANCE):
        return "common" not in kinds or not kinds.isdisjoint(CHATTER | {"remember", "correct"})
    return not kinds.isdisjoint(CHATTER) and weigh(body) < 0
