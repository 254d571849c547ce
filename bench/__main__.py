"""`python -m bench [NAME ...] [--quick] [--against PATH]`. Results go to bench/results/."""

import argparse
import importlib
from pathlib import Path

SIDE_BY_SIDE = ("launch", "keys", "delay", "big_preview")
NAMES = (
    *(*SIDE_BY_SIDE, "stream", "search", "growth", "kills", "big_import", "proxy", "fit"),
    *("watch_app", "facts", "evidence", "documents", "tool_counts", "experiment", "latency"),
    *("agents", "tool_choice", "random_run"),
)

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)}")
parser.add_argument("--quick", action="store_true", help="a short form that keeps no result")
parser.add_argument(
    "--against",
    type=Path,
    metavar="PATH",
    help="another checkout, to measure by turns with this one",
)
given = parser.parse_args()
if unknown := set(given.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(unknown)}. Use: {', '.join(NAMES)}")
if given.against and set(given.names) - set(SIDE_BY_SIDE):
    parser.error(f"--against works with {', '.join(SIDE_BY_SIDE)}")
if given.against and not (given.against / "src/ctxchat/__main__.py").is_file():
    parser.error(f"{given.against} is not a checkout of ctxchat")
options = {"against": given.against.resolve()} if given.against else {}
for name in given.names or (SIDE_BY_SIDE if given.against else NAMES):
    print(f"\n{name}", flush=True)
    importlib.import_module(f"bench.{name}").main(given.quick, **options)
