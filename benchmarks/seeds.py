"""Run every chapter single-threaded with five seeds that were not used for tuning."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import mean
from subprocess import CalledProcessError

from benchmarks.chapters import run_chapter
from benchmarks.results import ResultRow
from d2lnotes.jupyter.chapters import list_chapters

SEEDS = range(201, 206)


def collect_metrics(chapter: str, seed: int) -> dict[str, float] | None:
    """Run `chapter` with `seed`, and return its metrics, or None if a cell raised an error."""
    try:
        return run_chapter(chapter, "--seed", str(seed), OMP_NUM_THREADS="1")["metrics"]
    except CalledProcessError:
        return None


def summarize_runs(chapter: str, runs: list[dict[str, float] | None]) -> ResultRow:
    """Summarize the mean and range of each metric in `runs` that depends on the seed."""
    passed_runs = [metrics for metrics in runs if metrics is not None]
    metric_summaries = []
    for metric_name in passed_runs[0] if passed_runs else []:
        metric_values = [metrics[metric_name] for metrics in passed_runs]
        if len(set(metric_values)) > 1 and metric_name != "training_seconds":
            metric_summaries.append(
                f"`{metric_name}` {mean(metric_values):.4g} "
                f"({min(metric_values):.4g} to {max(metric_values):.4g})"
            )
    workload = f"`{chapter}`: {len(passed_runs)} of {len(runs)} pass"
    return ResultRow(
        workload, "<br>".join(metric_summaries), "", "all pass", len(passed_runs) == len(runs)
    )


def run_benchmark() -> Iterator[ResultRow]:
    """Yield a row for each chapter. The runs are untimed, so they execute in parallel."""
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        futures_by_chapter = {
            path.stem: [pool.submit(collect_metrics, path.stem, seed) for seed in SEEDS]
            for path in list_chapters()
        }
        for chapter, futures in futures_by_chapter.items():
            yield summarize_runs(chapter, [future.result() for future in futures])
