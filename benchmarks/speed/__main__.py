"""Time every job; docs/benchmarks.md has the main ones. It needs Linux.

    python -m pip install ".[benchmark]" && python -m benchmarks.speed [PATTERN]

PATTERN is a regular expression that picks rows by their title, work and interface. If SKNEURO_DATA
holds network/esc10-13x128.safetensors, the large network gets those weights; random ones cost the
same.
"""

import contextlib
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor

from joblib.externals.loky import get_reusable_executor

from benchmarks.speed import (
    brain,
    commands,
    decoding,
    foreign,
    networks,
    pairs,
    physiology,
    responses,
    sounds,
    statistics,
)
from benchmarks.speed.timing import Case, Measurement, measure

TABLES = [
    module.table
    for module in (
        networks,
        physiology,
        foreign,
        brain,
        decoding,
        pairs,
        statistics,
        responses,
        sounds,
        commands,
    )
]
COLUMNS = ["Work", "Through", "Input", "Cold (s)", "Warm (s)", "Peak (MB)", "Peer", "Ratio"]


def run(table: int, case: int, size: object) -> Measurement:
    """Build and measure one job, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        result = measure(TABLES[table].cases[case].build(size))
    get_reusable_executor().shutdown()  # or this process would wait for joblib's idle workers
    return result


def describe(case: Case, results: list[Measurement]) -> list[str]:
    """Give a row's cells, each with a figure per size."""
    ratios = [result.peer / result.warm for result in results if result.peer]
    return [
        case.work,
        case.interface,
        case.inputs.format(" / ".join(map(str, case.sizes))),
        _figures(result.cold for result in results),
        _figures(result.warm for result in results),
        " / ".join(f"{result.peak_mb:.0f}" for result in results),
        case.peer,
        _figures(ratios),
    ]


def _figures(values: Iterable[float]) -> str:
    return " / ".join(f"{float(f'{value:.{3 if value >= 1 else 2}g}'):g}" for value in values)


def main(pattern: str = "") -> None:
    """Give each job a process of its own, which starts with the libraries imported."""
    os.environ.update(PYTHONWARNINGS="ignore", MNE_LOGGING_LEVEL="error")
    os.environ["SKNEURO_DATA"] = os.path.realpath(os.environ.get("SKNEURO_DATA", "unset"))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__spec__.name])
    from benchmarks.speed.__main__ import run  # under a name that the other processes can import

    for i, table in enumerate(TABLES):
        chosen = [
            (j, case)
            for j, case in enumerate(table.cases)
            if re.search(pattern, f"{table.title}: {case.work}, {case.interface}", re.IGNORECASE)
        ]
        if chosen:
            print(f"\n## {table.title}\n\n| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
        for j, case in chosen:
            results = []
            for size in case.sizes:
                with ProcessPoolExecutor(1, context) as process:
                    results.append(process.submit(run, i, j, size).result())
            print(f"| {' | '.join(describe(case, results))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
