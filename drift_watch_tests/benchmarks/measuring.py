"""Run a command, and say what it cost."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

DRIFT_WATCH = [sys.executable, "-m", "drift_watch.cli"]


class Cost(NamedTuple):
    cpu: float
    seconds: float
    megabytes: float
    output: str


def run(*command):
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(cpu, time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def python(code, *arguments):
    return run(sys.executable, "-c", code, *arguments)
