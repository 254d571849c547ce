"""What a flag on one call causes holds for that call only."""

import json

import pytest

from harness.chats import small_talk
from tests.scripted import MODEL


@pytest.fixture
def preview(cli, home):
    home.mkdir()
    (home / "config.toml").write_text(f'model = "{MODEL}"')
    roles = ["user", "assistant"] * 8
    said = [
        {"role": role, "content": text} for role, text in zip(roles, small_talk(8), strict=True)
    ]
    assert cli("import", "-", "--chat", "c", stdin=json.dumps(said)).status == 0

    def statuses(*flags):
        history = cli("preview", "--chat", "c", "--json", *flags, "Next").json["history"]
        return {message["status"] for message in history}

    return statuses


@pytest.mark.parametrize("flags", [("--budget", 260), ("--num-ctx", 512)])
def test_a_summary_holds_only_under_the_flags_that_caused_it(preview, folds, flags):
    assert "summarized" in preview(*flags)
    assert preview() == preview("--budget", 4000) == {"sent"}
    assert "summarized" in preview(*flags) and len(folds) == 1


def test_a_reply_under_a_small_budget_stays_but_its_summary_does_not(preview, cli):
    assert cli("ask", "--chat", "c", "--budget", 260, "More?").status == 0
    assert preview() == {"sent"}
    exported = cli("export", "c").json
    assert len(exported["messages"]) == 18 and all(s["retired"] for s in exported["summaries"])


def test_flags_that_repeat_the_chats_own_settings_are_not_one_off(cli):
    for text in list(small_talk(8))[::2]:
        cli("ask", "--chat", "c", "--model", MODEL, "--budget", 260, text)
    summaries = cli("export", "c").json["summaries"]
    assert summaries and not any(summary.get("retired") for summary in summaries)
