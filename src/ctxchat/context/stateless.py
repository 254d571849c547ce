"""`stateless`: the draft alone."""

from ctxchat.context.scene import Choice, Scene, Strategy


def choose(scene: Scene, room: int) -> Choice:
    sentence = "no history is sent, so the model sees only this draft"
    return Choice(len(scene.history.live), sentence, pins=False)


STRATEGY = Strategy("stateless", "Send nothing but the draft", choose, budgeted=False)
