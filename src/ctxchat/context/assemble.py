"""From a strategy's choice to the one request that is shown and sent."""

from ctxchat.context.plan import Plan, lay_out
from ctxchat.context.scene import Choice, Scene
from ctxchat.context.strategies import STRATEGIES


def assemble(scene: Scene) -> Plan:
    strategy = STRATEGIES[scene.settings.strategy]
    meter, budget = scene.history.meter, scene.limits.budget
    room, tries = scene.room, 0
    while True:
        choice = strategy.choose(scene, room)
        tokens = _count(scene, choice)
        excess = tokens + meter.margin(tokens) - budget
        bare = choice.start == len(scene.history.live) and not (choice.summary or choice.recalled)
        if excess <= 0 or bare or not strategy.budgeted:
            return Plan(scene, choice, tokens, over_budget=strategy.budgeted and tokens > budget)
        # Strategies add up parts, and parts can cost a little more once they are joined.
        room -= excess << tries
        tries += 1


def _count(scene: Scene, choice: Choice) -> int:
    history = scene.history
    if history.weight(choice.start) <= 2 * scene.limits.window:
        return history.meter.prompt(lay_out(scene, choice, choice.start))
    # Far past the window: add up the turns rather than render them all on each keystroke.
    last = len(history.live) - 1
    return history.weight(choice.start, last) + history.meter.prompt(lay_out(scene, choice, last))
