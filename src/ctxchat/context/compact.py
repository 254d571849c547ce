"""`compact`: a summary of older turns, then recent turns verbatim. Also says when to fold."""

from ctxchat.context.scene import Choice, Scene, Strategy
from ctxchat.context.summary import summary_text
from ctxchat.context.window import stepped_start

SUMMARY_SHARE = 0.62
SUMMARY_MOST = 1200
BESIDE_SUMMARY = 280
"""Where this many tokens are still left for recent turns, a summary may pass its share."""
DUE_AT = 0.9
"""A fold is due once this share of the room is in use."""
TAIL_SHARE = 0.25


def summary_room(scene: Scene, covered: int) -> int:
    """The most that a summary of `covered` turns may take: always less than they would."""
    history = scene.history
    room = scene.room - history.pin_weight(covered)
    edit = history.meter.text(history.summary.edit) if history.summary else 0
    own_message = 2 if scene.system else history.meter.message("system", "")
    share = max(int(room * SUMMARY_SHARE), min(room - BESIDE_SUMMARY, room * 3 // 4))
    return min(
        max(min(share, SUMMARY_MOST), min(edit * 5 // 4 + 16, room)),
        history.weight(0, covered) - history.pin_weight(covered) - own_message - 1 + edit,
    )


def current_summary(scene: Scene, most: int | None = None) -> tuple[str, int]:
    """The summary's text and tokens. It ignores the draft unless it must, for the cache's sake."""
    history = scene.history
    summary = history.summary
    if summary is None:
        return "", 0

    def within(room: int) -> tuple[str, int]:
        def render() -> tuple[str, int]:
            text = summary_text(summary, room, history.meter)
            joint = 2 if scene.system else history.meter.message("system", "")
            return text, history.meter.text(text) + joint if text else 0

        return history.memo(("summary", room, bool(scene.system)), render)

    text, cost = within(summary_room(scene, history.covered))
    return (text, cost) if most is None or cost <= most else within(most - 2)


def fold_due(scene: Scene) -> int | None:
    """How many live turns the summary should cover, if that is more than it does."""
    history = scene.history
    room = scene.room - history.pin_weight(len(history.live))
    # No summary makes room for a draft that fills the budget alone.
    draft = scene.draft_cost if scene.draft_cost < room else 0
    used = current_summary(scene)[1] + history.weight(history.covered) + draft
    if room <= 0 or used <= room * DUE_AT:
        return None
    free = room * DUE_AT - summary_room(scene, len(history.live)) - draft
    target = history.newest_within(min(room * TAIL_SHARE, free), history.covered)
    if history.live and history.weight(len(history.live) - 1) <= free:
        target = min(target, len(history.live) - 1)
    target = min(target, history.answered)
    if target <= history.covered:
        return None
    # A fold spoils the cache, so it leaves most of the room beside the summary for new turns.
    further = history.newest_within((free + draft) / 3, target)
    return max(target, min(further, len(history.live) - 1, history.answered))


def cost_after_fold(scene: Scene, target: int) -> int:
    """The most that the request can cost once `target` turns are folded."""
    history, budget = scene.history, scene.limits.budget
    floor = budget - scene.room + history.pin_weight(target) + scene.draft_cost
    return max(floor, min(budget, floor + summary_room(scene, target) + history.weight(target) + 8))


def choose(scene: Scene, room: int) -> Choice:
    history = scene.history
    covered = history.covered
    most = room - scene.draft_cost - history.pin_weight(len(history.live))
    text, cost = current_summary(scene, most)
    start = stepped_start(history, room - cost, scene.draft_cost, covered)

    clauses = []
    if covered and text:
        extracts = history.summary is not None and history.summary.source == "extracts"
        shrunk = ", cut to fit this draft" if cost < current_summary(scene)[1] else ""
        kind = "summary (extracts)" if extracts else "summary"
        clauses.append(f"{scene.span_is(0, covered)} in the {kind}{shrunk}")
    elif covered:
        clauses.append(f"{scene.span_is(0, covered)} dropped: no room for the summary")
    pending = start > covered and fold_due(scene) is not None
    if start > covered:
        reason = ", summary pending" if pending else ": no room in the budget"
        clauses.append(f"{scene.span_is(covered, start)} dropped{reason}")
    sentence = "; ".join(clauses) or "nothing is trimmed yet: every turn fits"
    return Choice(start, sentence, summary=text, covered=covered if text else 0, pending=pending)


STRATEGY = Strategy("compact", "Send a summary of older turns, then recent ones", choose)
