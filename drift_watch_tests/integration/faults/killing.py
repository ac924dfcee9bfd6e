"""Run a function in a process of its own, which is killed outright at a given step."""

import multiprocessing
import os
import signal
from itertools import count

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["drift_watch_tests.integration.faults.preloaded"])


def is_killed(function, *arguments):
    process = _PROCESSES.Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def fuse(steps):
    """A function to call at each step. It lets so many by."""
    taken = count()

    def step():
        if next(taken) == steps:
            os.kill(os.getpid(), signal.SIGKILL)

    return step
