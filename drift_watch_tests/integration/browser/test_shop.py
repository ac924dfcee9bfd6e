"""The `eur` story against the real webserver and daemon. Set SCREENSHOTS to keep the pictures."""

import os
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from drift_watch_tests.small_shop import run_command

pytestmark = pytest.mark.browser

BAD_DAY = "2026-03-14"
AFFECTED = ["orders_raw", "stg_orders", "orders_curated", "revenue_daily", "fraud_features"]
UNAFFECTED = ["shipping_times", "channel_mix"]
BADGES = """{ assetNodes { assetKey { path } assetChecksOrError { ... on AssetChecks { checks {
    name executionForLatestMaterialization { status evaluation { description } } } } } } }"""


def graphql(page, query, **variables):
    return page.request.post("/graphql", data={"query": query, "variables": variables}).json()[
        "data"
    ]


def badges(page):
    """The status and text of our badge on each asset, as the UI fetches them."""
    found = {}
    for node in graphql(page, BADGES)["assetNodes"]:
        for check in node["assetChecksOrError"]["checks"]:
            run = check["executionForLatestMaterialization"]
            if check["name"].startswith("drift_watch") and run and run["evaluation"]:
                found.setdefault(
                    node["assetKey"]["path"][-1], (run["status"], run["evaluation"]["description"])
                )
    return found


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(2)


def wait_for_badges(page, names, status, text=""):
    def is_shown():
        shown = badges(page)
        return all(n in shown and shown[n][0] == status and text in shown[n][1] for n in names)

    wait_for(is_shown)


def launch(page):
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url("**/runs/*")
    expect(page.get_by_text("Success", exact=True).first).to_be_visible(timeout=180_000)


def materialize(page, config, only=None):
    """As the UI's Materialize dialog does."""
    run = {
        "selector": {
            "repositoryLocationName": "shop",
            "repositoryName": "__repository__",
            "jobName": "daily",
            "assetSelection": only and [{"path": [only]}],
        },
        "runConfigData": config,
        "executionMetadata": {"tags": [{"key": "dagster/partition", "value": BAD_DAY}]},
    }
    mutation = (
        "mutation($run: ExecutionParams!) { launchRun(executionParams: $run) { __typename } }"
    )
    assert graphql(page, mutation, run=run)["launchRun"]["__typename"] == "LaunchRunSuccess"


def open_note(page):
    page.goto("/assets/orders_raw?view=checks")
    page.get_by_text("Show Markdown").first.click()
    return page.get_by_role("dialog")


def answer(page, reply, link="Answer"):
    open_note(page).get_by_role("link", name=link, exact=True).first.click()
    editor = page.locator(".CodeMirror").first
    expect(editor).to_contain_text("incident: 1", timeout=60_000)
    prefilled = editor.evaluate("element => element.CodeMirror.getValue()")
    for field, value in {"answer": reply, "name": "on call", "reason": "a bad release"}.items():
        prefilled = prefilled.replace(f'{field}: ""', f"{field}: {value}")
    editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", prefilled)
    launch(page)


def look_at_the_page(page, folder, pictures):
    config = folder / "shop" / "drift_watch.yaml"
    apart = page.context.browser.new_page(viewport={"width": 1040, "height": 1500})
    requests = []
    apart.on("request", lambda request: requests.append(request.url))
    apart.set_content(run_command("incidents", "show", 1, "--html", "--config", config))
    expect(apart.get_by_text("revenue 32% low, 836 orders missing").first).to_be_in_viewport()
    assert apart.locator("svg rect.exposed").count() == 4
    assert all(url.startswith("data:") for url in requests)
    apart.screenshot(path=pictures / "page.png")
    apart.set_viewport_size({"width": 390, "height": 800})
    assert apart.evaluate("document.documentElement.scrollWidth") <= 390
    apart.close()


def test_badges_turn_stay_when_answered_and_clear_when_fixed(page, tmp_path):
    pictures = Path(os.environ.get("SCREENSHOTS", tmp_path))

    def look_at_lineage(name):
        page.set_viewport_size({"width": 1400, "height": 1650})
        page.goto("/locations/shop/asset-groups/shop")
        expect(page.get_by_text("orders_curated").last).to_be_visible(timeout=60_000)
        expect(page.get_by_text("Passed").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text("Loading")).to_have_count(0, timeout=60_000)
        page.screenshot(path=pictures / f"{name}.png")

    wait_for_badges(page, ["orders_raw"], "SUCCEEDED")
    materialize(page, {})

    wait_for_badges(page, AFFECTED, "FAILED", "waiting")
    wait_for_badges(page, UNAFFECTED, "SUCCEEDED")
    look_at_lineage("badges")
    page.goto("/assets/revenue_daily?view=checks")
    expect(page.get_by_text("Failed").first).to_be_visible(timeout=60_000)

    wait_for(lambda: "This estimate assumes" in open_note(page).inner_text())
    wait_for(lambda: not re.search("under way|still to run", open_note(page).inner_text()))
    note = open_note(page)
    expect(note).to_contain_text("revenue_daily, 14 March: revenue 32% low, 836 orders missing")
    expect(note).to_contain_text("finds no row in exchange_rates for eur")
    expect(note).to_contain_text("Own checks pass")
    expect(note).to_contain_text("31% of rows are eur")
    expect(note).to_contain_text("which is 31% below the expected")
    assert note.get_by_role("img", name="chart").evaluate("image => image.naturalWidth") > 0
    page.set_viewport_size({"width": 1400, "height": 1450})
    page.wait_for_timeout(1000)
    note.screenshot(path=pictures / "note.png")

    look_at_the_page(page, tmp_path, pictures)

    answer(page, "defect")
    wait_for(lambda: "it is a defect" in open_note(page).inner_text())
    wait_for_badges(page, AFFECTED, "FAILED")
    answer(page, "restate")
    wait_for_badges(page, AFFECTED, "FAILED", "confirmed")

    materialize(page, {"ops": {"orders_raw": {"config": {"mended": True}}}}, only="orders_raw")
    wait_for(lambda: "The source is fixed" in open_note(page).inner_text())
    answer(page, "", link="Restate")
    wait_for_badges(page, AFFECTED, "SUCCEEDED")
    look_at_lineage("cleared")
    page.goto("/assets/orders_raw?view=checks")
    expect(page.get_by_text("Succeeded").first).to_be_visible(timeout=60_000)
