from textual.geometry import Region

from ctxchat.ui.widgets.line_view import prose
from tests.driver import running


async def test_rows_that_were_rendered_but_not_painted_are_still_repainted(config, monkeypatch):
    async with running(config) as ui:
        view, repainted = ui.chat.top_bar, []
        monkeypatch.setattr(view, "refresh", lambda *regions, **_: repainted.extend(regions))
        view.show(prose("another title"))
        view.render_lines(view.outer_size.region)
        await ui.settle()
        assert Region(0, 0, view.size.width, 1) in repainted
