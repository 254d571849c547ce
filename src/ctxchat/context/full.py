"""`full`: every turn."""

from ctxchat.context.scene import Choice, Scene, Strategy


def choose(scene: Scene, room: int) -> Choice:
    but = " but those you excluded" if scene.history.excluded else ""
    return Choice(0, f"nothing is trimmed: every turn is sent{but}")


STRATEGY = Strategy("full", "Send every turn", choose, budgeted=False)
