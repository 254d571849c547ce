"""A short form of the benchmark that uses the app at random."""

import pytest

from harness.random_run import run
from harness.random_steps import replies
from tests.scripted import MODEL, Say

STEPS = 60


@pytest.mark.parametrize(("seed", "size"), [(1, "small"), (2, "wide")])
def test_random_input_crashes_nothing_and_loses_no_message(scripted, seed, size):
    scripted.vary()
    scripted.script = [Say(**reply) for reply in replies(seed, STEPS)]
    result = run(scripted.url, MODEL, seed, STEPS, size)
    assert not result["failure"], result["failure"]
    assert result["messages accepted"] and result["while replying"]
