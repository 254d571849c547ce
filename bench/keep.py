"""Keeping each measurement's latest result, with the machine that it came from."""

import json
import os
import platform
import statistics
from datetime import date
from pathlib import Path

import psutil

RESULTS = Path(__file__).with_name("results")


def save(name, result):
    machine = {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "python": platform.python_version(),
    }
    kept = {"date": date.today().isoformat(), "machine": machine, **result}
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps(kept, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(text + "\n", "utf-8")


def spread(values, digits=3):
    """The median, the 95th percentile and the range."""
    values = sorted(values)
    high = statistics.quantiles(values, n=20, method="inclusive")[-1] if values[1:] else values[0]
    figures = {
        "median": statistics.median(values),
        "p95": high,
        "min": values[0],
        "max": values[-1],
    }
    return {name: round(value, digits) for name, value in figures.items()} | {"n": len(values)}


def side_by_side(label, this, other):
    """Print two checkouts' medians and their ratio. Above 1, this checkout takes more."""
    ratio = statistics.median(this) / statistics.median(other)
    shown = ["{median:g} ({min:g} to {max:g})".format(**spread(each, 2)) for each in (this, other)]
    print(f"{label:<26} this {shown[0]:<28} other {shown[1]:<28} ratio {ratio:.2f}", flush=True)
