"""A real webserver and daemon, and a page on them."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).parents[3]
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}


@contextmanager
def dagster_page(browser, log, arguments, **variables):
    """Run `dagster` with those arguments, on a free port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "dagster", *arguments, "-h", "127.0.0.1", "-p", str(port)],
            cwd=ROOT,
            env=os.environ | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    url = f"http://127.0.0.1:{port}"
    try:
        for _ in range(180):
            with suppress(OSError), urlopen(f"{url}/server_info", timeout=5):
                break
            time.sleep(1)
        page = browser.new_page(base_url=url, viewport=LAPTOP)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.set_default_timeout(90_000)
        yield page
    finally:
        server.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(2)


def open_entry(page, address, label):
    """The dialog of one of the metadata entries at that address."""
    page.goto(address)
    row = page.get_by_role("row").filter(has=page.get_by_text(label, exact=True))
    row.get_by_text("Show Markdown").first.click()
    page.get_by_role("dialog").get_by_role("heading").first.wait_for()
    return page.get_by_role("dialog")
