"""What a reader of the tutorial has: terminals, and Dagster's UI."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import requests

BADGES = """{ assetNodes { assetKey { path } assetChecksOrError { ... on AssetChecks { checks {
    executionForLatestMaterialization { status evaluation { metadataEntries {
        ... on MarkdownMetadataEntry { mdStr } } } } } } } } }"""
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


class Terminal:
    """A shell in a folder. What one command exports is there for the next."""

    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.server = None

    def run(self, script):
        """Run a script that must succeed, and return what it printed."""
        assert not self.server, "this terminal is in use"
        done = subprocess.run(
            ["bash", "-ec", f"{{\n{script}\n}} 2>&1\nenv -0 >&2"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout[-4000:]}"
        self.environment = dict(pair.split("=", 1) for pair in done.stderr.split("\0") if pair)
        return done.stdout

    def leave_running(self, script, log):
        with log.open("w") as output:
            self.server = subprocess.Popen(
                ["bash", "-ec", script],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # If pytest runs in the background, its children would ignore Ctrl+C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
            )

    def close(self):
        """Press Ctrl+C, and kill whatever outlasts it."""
        if self.server:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.server.pid, signal.SIGINT)
                self.server.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(self.server.pid, signal.SIGKILL)
            self.server.wait()


class DagsterUI:
    """What the UI shows: read from its GraphQL API, or photographed in Chromium."""

    def __init__(self, url):
        self.url = url

    def badges(self):
        """The status of each asset's badge, where it has a result."""
        return {asset: result["status"] for asset, result in self._results().items()}

    def note_on(self, asset):
        evaluation = self._results().get(asset, {}).get("evaluation") or {"metadataEntries": []}
        return "".join(entry.get("mdStr", "") for entry in evaluation["metadataEntries"])

    def _results(self):
        with requests.Session() as session:
            session.trust_env = False
            try:
                reply = session.post(f"{self.url}/graphql", json={"query": BADGES}, timeout=60)
            except requests.ConnectionError:  # it is still starting
                return {}
        return {
            "/".join(node["assetKey"]["path"]): result
            for node in reply.json()["data"]["assetNodes"]
            for check in node["assetChecksOrError"]["checks"]
            if (result := check["executionForLatestMaterialization"])
            and node["assetKey"]["path"][0] != "drift_watch"
        }

    def photograph(self, lineage, file):
        """Save the lineage at that path or, if the file is named for it, the note on `revenue`."""
        from playwright.sync_api import expect, sync_playwright

        chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
            page = browser.new_page(base_url=self.url, viewport={"width": 1400, "height": 1400})
            page.route(lambda to: not to.startswith(self.url), lambda route: route.abort())
            page.set_default_timeout(90_000)
            page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda b: b.click())
            page.goto(lineage)
            expect(page.get_by_text("/ 1 Passed")).to_have_count(3, timeout=90_000)
            expect(page.get_by_text("% filled")).to_have_count(3, timeout=90_000)
            if "note" in file.name:
                page.locator("foreignObject", has_text="revenue").get_by_text("Passed").click()
                page.get_by_text("Show Markdown").first.click()
                page.wait_for_timeout(2000)  # for the dialog to slide in
                page.get_by_role("dialog").screenshot(path=file)
            else:
                page.mouse.move(0, 0)
                page.wait_for_timeout(2000)  # for the graph to come to rest
                boxes = [node.bounding_box() for node in page.locator("foreignObject").all()]
                page.screenshot(path=file, clip=_around(boxes))
            browser.close()


def _around(boxes, margin=10):
    left, top = (min(box[edge] for box in boxes) - margin for edge in "xy")
    right = max(box["x"] + box["width"] for box in boxes) + margin
    bottom = max(box["y"] + box["height"] for box in boxes) + margin
    return {"x": left, "y": top, "width": right - left, "height": bottom - top}
