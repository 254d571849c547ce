"""The outage experiment on a real model, through the real command."""

from harness.chats import run_json


def test_outage_grows_under_full_and_stays_flat_under_compact(ollama_url, smol, home):
    report = run_json("compare", "outage", "--runs", 1, "--host", ollama_url, "--model", smol)
    steps = report["steps"]
    assert all(step["prompt_tokens"] == step["predicted_tokens"] for step in steps)
    full, compact = (
        [step["prompt_tokens"][0] for step in steps if step["strategy"] == name]
        for name in ("full", "compact")
    )
    assert len(full) == 4 and full == sorted(set(full))
    assert max(compact) <= 200
    assert compact[3] - compact[1] < (full[3] - full[1]) / 4
    assert compact[3] <= full[3] * (1 - 0.61)

    last = steps[-1]
    request = " ".join(message["content"] for message in last["request"]["messages"])
    assert all(fact in request for fact in ("2.31", "30 seconds", "50 "))
    assert [fact["in_request"] for fact in last["facts"]] == [[True]] * 3
    assert all(step["cost_tokens"] == step["prompt_tokens"] for step in steps)
    assert report["totals"][1]["all_tokens"]["mean"] > sum(compact)
    assert "tokens in all" in report["headline"] and "of 6 facts sent" in report["headline"]
    assert not (home / "ctxchat.db").exists()
