"""`python -m bench [NAME ...] [--quick]`. Each result is kept as soon as it is measured."""

import argparse
import importlib

NAMES = (
    *("launch", "keys", "delay", "stream", "search", "growth", "kills", "big_import"),
    *("facts", "locomo", "experiment", "latency"),
)

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)}")
parser.add_argument("--quick", action="store_true", help="a short form that keeps no result")
given = parser.parse_args()
if unknown := set(given.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(unknown)}. Use: {', '.join(NAMES)}")
for name in given.names or NAMES:
    print(f"\n{name}", flush=True)
    importlib.import_module(f"bench.{name}").main(given.quick)
