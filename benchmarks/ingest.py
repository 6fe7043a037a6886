"""Time ingest and core on generated dumps, beside the loops that people usually write.

    python -m benchmarks.ingest [sports | electronics | electronics10] [--words 110]

Each job runs in a process of its own, and is timed without its imports. The baseline needs pandas.
"""

import argparse
import ast
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.generated import SIZES, write_dump
from viewrec.data.demo.dump import METADATA, REVIEWS
from viewrec.data.settings import CoreSettings, IngestSettings

SETTINGS = IngestSettings(name="benchmark", format="amazon", generated=True)
Job = Callable[[], object]


def pandas_loop(folder: Path) -> Job:
    import pandas as pd

    def frame(name: str, parse: Callable[[str], object]) -> object:
        with gzip.open(folder / "raw" / name, "rt") as file:
            return pd.DataFrame([parse(line) for line in file])

    return lambda: (frame(REVIEWS, json.loads), frame(METADATA, ast.literal_eval))


def literal_eval_loop(folder: Path) -> Job:
    def run() -> None:
        with gzip.open(folder / "raw" / METADATA, "rt") as file:
            for line in file:
                ast.literal_eval(line)

    return run


def metadata_reader(folder: Path) -> Job:
    from viewrec.data.ingest.amazon import Product
    from viewrec.data.ingest.records import records

    return lambda: sum(map(len, records(folder / "raw" / METADATA, Product, SETTINGS)))


def ingest_stage(folder: Path) -> Job:
    from viewrec.data.ingest.stage import ingest

    return lambda: ingest(SETTINGS, folder / "raw", folder / "ingested")


def core_stage(folder: Path) -> Job:
    from viewrec.data.core.stage import build_core

    return lambda: build_core(CoreSettings(), folder / "ingested", folder / "core")


JOBS = {
    job.__name__: job
    for job in (ingest_stage, core_stage, metadata_reader, literal_eval_loop, pandas_loop)
}
BASELINES = {"ingest_stage": "pandas_loop", "metadata_reader": "literal_eval_loop"}


def measure(job: Job) -> None:
    start = time.perf_counter()
    job()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.perf_counter() - start, peak >> (20 if sys.platform == "darwin" else 10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", choices=SIZES, default="electronics")
    parser.add_argument("--words", type=int, default=110, help="mean words in a review")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        (name, folder), size = options.job, options.size
        jobs = JOBS | {"generate": lambda at: lambda: write_dump(size, at / "raw", options.words)}
        measure(jobs[name](Path(folder)))
        return

    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        print(f"generated data of {options.size} size\n{'job':20}{'seconds':>9}{'peak MiB':>10}")
        for name in ["generate", *JOBS]:
            if (name, options.size) == ("pandas_loop", "electronics10"):
                continue  # It holds every review at once: tens of gigabytes.
            command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--job", name, folder]
            took, peak = subprocess.check_output(command, text=True).split()
            seconds[name] = float(took)
            print(f"{name:20}{seconds[name]:9.2f}{peak:>10}", flush=True)
    for ours, baseline in BASELINES.items():
        if baseline in seconds:
            print(f"{ours} is {seconds[baseline] / seconds[ours]:.1f}x as fast as {baseline}")


if __name__ == "__main__":
    main()
