"""The `eur` story against the real webserver and daemon."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from drift_watch_tests.integration.browser.serving import (
    LAPTOP,
    PHONE,
    ROOT,
    dagster_page,
    open_entry,
    wait_for,
)
from drift_watch_tests.small_shop import run_command

pytestmark = pytest.mark.browser

BAD_DAY = "2026-03-14"
AFFECTED = ["orders_raw", "stg_orders", "orders_curated", "revenue_daily", "fraud_features"]
UNAFFECTED = ["shipping_times", "channel_mix"]
BADGES = """{ assetNodes { assetKey { path } assetChecksOrError { ... on AssetChecks { checks {
    name executionForLatestMaterialization { status evaluation { description } } } } } } }"""
RUNS = """{ runsOrError { ... on Runs { results {
    status assetSelection { path } assetMaterializations { assetKey { path } } } } } }"""
BLUE_PIXELS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((blue, n) => n % 4 == 2 && blue > data[n - 2] + 80).length;
}"""


@pytest.fixture
def page(browser, tmp_path):
    """The shop under `dagster dev`, at the start of its story."""
    (home := tmp_path / "home").mkdir()
    shutil.copy(ROOT / "dagster.yaml", home)
    variables = {"DAGSTER_HOME": str(home), "DRIFT_WATCH_DEMO_DIR": str(tmp_path)}
    arguments = ["dev", "-w", "workspace.yaml"]
    with dagster_page(browser, tmp_path / "dagster.log", arguments, **variables) as page:
        yield page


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


def open_note(page, label="incident 1"):
    return open_entry(page, "/assets/orders_raw?view=checks", label)


def overview(page):
    page.goto("/assets/drift_watch/incidents")
    page.get_by_text(re.compile("Of 3 watched tables")).first.wait_for()
    return page.locator("body").inner_text()


def assert_fits(note):
    box = note.bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] <= LAPTOP["height"]
    expect(note.get_by_text("Incident 1: currency drifted")).to_be_in_viewport()


def answer(page, reply, link="Answer"):
    note = open_note(page)
    assert_fits(note)
    note.get_by_role("link", name=link, exact=True).first.click()
    editor = page.locator(".CodeMirror").first
    expect(editor).to_contain_text("incident: 1", timeout=60_000)
    expect(page.get_by_text("must not be None").first).to_be_visible(timeout=60_000)
    expect(page.get_by_role("button", name="Launch Run")).to_be_disabled()
    prefilled = editor.evaluate("element => element.CodeMirror.getValue()")
    for field, value in {"answer": reply, "name": "on call", "reason": "a bad release"}.items():
        prefilled = prefilled.replace(f"{field}: \n", f"{field}: {value}\n")
    editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", prefilled)
    launch(page)


def look_at_the_page(page, folder, headline, picture):
    config = folder / "shop" / "drift_watch.yaml"
    apart = page.context.browser.new_page(viewport={"width": 1000, "height": 1000})
    requests = []
    apart.on("request", lambda request: requests.append(request.url))
    apart.set_content(run_command("incidents", "show", 1, "--html", "--config", config))
    expect(apart.get_by_text(headline).first).to_be_in_viewport()
    expect(apart.get_by_text("fraud_features").first).to_be_hidden()
    assert apart.locator("figure img").first.evaluate("image => image.naturalWidth") > 0
    assert all(url.startswith("data:") for url in requests)
    apart.screenshot(path=picture)
    apart.set_viewport_size(PHONE)
    apart.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert apart.get_by_text("its results can change").count() == 4
    assert apart.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    apart.close()


def look_at_the_plots(page):
    """A plot that has a line has far more of Dagster's blue than its axes alone would."""
    page.goto("/assets/drift_watch/orders_raw/currency")
    page.get_by_text("Plots").first.click()
    for label in ("share of EUR", "share of EUR, expected at least"):
        plot = page.get_by_text(label, exact=True).locator("xpath=../..").locator("canvas")
        wait_for(lambda plot=plot: plot.evaluate(BLUE_PIXELS) > 200)


def materialize_a_profile(page):
    page.goto("/assets/drift_watch/orders_raw_profile")
    page.get_by_role("button", name="Materialize").first.click()
    wanted = ["drift_watch", "orders_raw_profile"]

    def runs():
        found = graphql(page, RUNS)["runsOrError"]["results"]
        return [run for run in found if run["assetSelection"] == [{"path": wanted}]]

    wait_for(lambda: runs() and runs()[0]["status"] in ("SUCCESS", "FAILURE"))
    assert runs()[0]["status"] == "SUCCESS"
    assert {"assetKey": {"path": wanted}} in runs()[0]["assetMaterializations"]


def test_an_incident_is_shown_answered_restated_and_settled(page, tmp_path, pictures):
    def look_at_lineage(name):
        page.set_viewport_size({"width": 1400, "height": 1650})
        page.goto("/locations/shop/asset-groups/shop")
        expect(page.get_by_text("orders_curated").last).to_be_visible(timeout=60_000)
        expect(page.get_by_text("Passed").first).to_be_visible(timeout=60_000)
        expect(page.get_by_text("Loading")).to_have_count(0, timeout=60_000)
        page.screenshot(path=pictures / f"{name}.png")
        page.set_viewport_size(LAPTOP)

    wait_for_badges(page, ["orders_raw"], "SUCCEEDED")
    wait_for(lambda: "No open incidents" in overview(page))
    materialize(page, {})

    wait_for_badges(page, AFFECTED, "FAILED", "waiting")
    wait_for_badges(page, UNAFFECTED, "SUCCEEDED")
    look_at_lineage("badges")
    damage = "revenue_daily, 14 March: revenue is 98,208 instead of 144,717 (32% too low)"
    wait_for_badges(page, ["revenue_daily"], "FAILED", damage)
    wait_for(lambda: "1 open incident." in overview(page))
    listed = open_entry(page, "/assets/drift_watch/incidents", "incidents")
    expect(listed).to_contain_text("Waiting for an answer from team:data-platform")

    def evidence():
        return open_note(page, "incident 1: evidence").inner_text()

    wait_for(lambda: not re.search("under way|still to run", evidence()))
    assert "Your checks pass" in evidence()
    assert "which is 31% below the expected" in evidence()
    note = open_note(page)
    for text in (damage, "finds no row in exchange_rates for eur", "31% of rows are eur"):
        expect(note).to_contain_text(text)
    page.wait_for_timeout(1000)
    note.screenshot(path=pictures / "note.png")
    look_at_the_page(page, tmp_path, "revenue is 98,208 instead of 144,717", pictures / "page.png")
    look_at_the_plots(page)
    materialize_a_profile(page)

    answer(page, "defect")
    wait_for(lambda: "it is a defect. " in open_note(page).inner_text())
    wait_for_badges(page, AFFECTED, "FAILED")
    answer(page, "restate")
    wait_for_badges(page, AFFECTED, "FAILED", "confirmed")

    materialize(page, {"ops": {"orders_raw": {"config": {"mended": True}}}}, only="orders_raw")
    wait_for(lambda: "The source is fixed" in open_note(page).inner_text())
    answer(page, "", link="Restate")
    wait_for_badges(page, AFFECTED, "SUCCEEDED")
    look_at_lineage("cleared")
    restated = "revenue was 98,208, restated to 144,717"
    wait_for(lambda: "No open incidents" in overview(page) and restated in overview(page))
    look_at_the_page(page, tmp_path, restated, pictures / "settled.png")
