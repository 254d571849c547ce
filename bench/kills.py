"""`python -m bench.kills [--quick]`: what survives `kill -9`. The method is in harness/kills.py."""

import sys

from bench import keep
from bench.scripted import scripted
from harness.kills import measure, replies

KILLS, QUICK_KILLS = 100, 10


def main(quick):
    kills = QUICK_KILLS if quick else KILLS
    with scripted(replies(kills)) as server:
        result = measure(server.url, server.model, kills)
    result["reply_lost_s"] = keep.spread(result["reply_lost_s"])
    print(f"{result['kills']} kills, {result['messages_accepted']} messages accepted")
    print(f"{result['tool_runs']} tool runs")
    print(f"the last report before each: {result['last_report_before_kill']}")
    for name, times in result["faults"].items():
        print(f"{name:<32}{times:>5}")
    print(f"{'most of a reply lost, in seconds':<32}{result['reply_lost_s']['max']:>5.2f}")
    if not quick:
        keep.save("kills", result)


if __name__ == "__main__":
    main("--quick" in sys.argv)
