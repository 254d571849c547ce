"""`python -m tests.import_cycles` fails if any modules import each other.

import-linter's `acyclic_siblings` finds cycles among the children of a package, but not one that
passes through the package's own `__init__`. Imports under TYPE_CHECKING or in a function count.
"""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp


def cycle_in(package):
    """The modules of one cycle, each importing the next. Empty if there is none."""
    graph = grimp.build_graph(package, cache_dir=None)
    importers = {name: graph.find_modules_that_directly_import(name) for name in graph.modules}
    try:
        TopologicalSorter(importers).prepare()
    except CycleError as error:
        return error.args[1]
    return []


if __name__ == "__main__":
    if cycle := cycle_in("ctxchat"):
        sys.exit(f"Import cycle: {' -> '.join(cycle)}")
