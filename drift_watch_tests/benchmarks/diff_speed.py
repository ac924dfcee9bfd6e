"""What `diff` costs on 2,000 models with one edited, against `exposure` of the edited column."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch_tests.benchmarks.exposure import layered, write


def seconds(folder, *words):
    """The median of five warm runs of the whole command, and what it printed."""
    command = [sys.executable, "-m", "drift_watch.cli", *words, "--sql", "head"]
    env, times = os.environ | {"XDG_CACHE_HOME": str(folder)}, []
    for _ in range(6):
        began = time.perf_counter()
        done = subprocess.run(
            [*command, "--schema", "head/schema.sql"],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
            check=True,
        )
        times.append(time.perf_counter() - began)
    return median(times[1:]), done.stdout


def main():
    models = layered()
    parents = {name: re.findall(r"from (model_\w+)", sql) for name, sql in models.items()}
    graph = LineageGraph(LineageNode(name, tuple({*parents[name]})) for name in models)
    by_reach = sorted(models, key=lambda name: len(graph.descendants(name)))
    for name in (by_reach[1000], by_reach[1900], by_reach[-1]):
        edited = re.sub(r"\b(select (x\.)?id)\b", r"\1 + 1 as id", models[name])
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for side, texts in {"base": models, "head": models | {name: edited}}.items():
                (folder / side).mkdir()
                write(folder / side, texts)
            exposure, _ = seconds(folder, "exposure", f"{name}.id")
            diff, printed = seconds(folder, "diff", "--base", "base")
        print(f"{name}: exposure {exposure:.2f} s, diff {diff:.2f} s, {diff / exposure:.2f} times")
        print(f"  {printed.splitlines()[1]}")


if __name__ == "__main__":
    main()
