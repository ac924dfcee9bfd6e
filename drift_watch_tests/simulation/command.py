"""Play many seeds, and print each way in which a guarantee broke, with a short story of it."""

import argparse
import re
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from drift_watch_tests.simulation.stories import as_test, generate, shrink
from drift_watch_tests.simulation.world import Simulator


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=100, help="of each seed")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--no-shrink", action="store_true")
    options = parser.parse_args()
    if min(options.seeds, options.steps, options.workers) < 1:
        parser.error("--seeds, --steps and --workers must be at least 1")

    began, seeds = time.monotonic(), range(options.first, options.first + options.seeds)
    results = sorted(_share(partial(_play, options.steps), seeds, options.workers))
    seconds, steps = time.monotonic() - began, sum(taken for _, taken, _ in results)
    failures = defaultdict(list)
    for seed, _, violations in results:
        for violation in violations:
            failures[violation.guarantee, violation.way].append((violation.step, seed, violation))
    failed = sum(bool(violations) for *_, violations in results)
    print(f"{steps:,} steps over {len(seeds):,} seeds in {seconds:.0f} s. Seeds failed: {failed}.")

    soonest = [min(failures[way])[1:] for way in sorted(failures)]
    for seed, (guarantee, way, detail, step) in soonest:
        print(f"\n{guarantee}: {way} (seeds: {len(failures[guarantee, way])})", flush=True)
        print(f"    seed {seed}, step {step}: {detail}", flush=True)
    if not options.no_shrink:
        for test in sorted(_share(partial(_shrink, options.steps), soonest, options.workers)):
            print(f"\n\n{test}")
    return bool(failures)


def _share(work, items, workers):
    """Each worker has one simulator, for all of its items."""
    if workers == 1:
        return _do(work, items)
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        shares = pool.map(partial(_do, work), (items[n::workers] for n in range(workers)))
        return [result for share in shares for result in share]


def _do(work, items):
    with Simulator() as simulator:
        return [work(simulator, item) for item in items]


def _play(length, simulator, seed):
    violations = simulator.play(*generate(seed, length))
    crashes = (each.step for each in violations if each.guarantee == "Crash")
    return seed, min([length, *crashes]), violations


def _shrink(length, simulator, failure):
    seed, violation = failure
    setup, story = generate(seed, length)

    def still_fails(steps):
        found = simulator.play(setup, steps, to_the_end=violation.step > length)
        return violation[:2] in (each[:2] for each in found)

    name = re.sub(r"\W+", "_", f"{violation.guarantee} broken as {violation.way}".lower())
    return as_test(name, setup, shrink(story[: violation.step], still_fails))
