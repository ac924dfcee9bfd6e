"""What the demo tells its user to do next: open Dagster, and write the health report."""

import re
import shlex
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from drift_watch_tests.integration.browser.serving import LAPTOP, PHONE, dagster_page, open_entry
from drift_watch_tests.small_shop import run_command

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    command = [
        sys.executable,
        "-m",
        "drift_watch.cli",
        "demo",
        "--dir",
        tmp_path_factory.mktemp("d"),
    ]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return dict(re.findall(r"^([A-Z][\w' ]+): (.+)$", text, re.MULTILINE))


@pytest.fixture(scope="module")
def report(printed, tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "health.html"
    words = shlex.split(printed["Write the health report"])[1:]
    run_command(*(file if word == file.name else word for word in words))
    return file.as_uri()


def test_the_printed_links_open_under_the_printed_command(printed, browser, tmp_path):
    home, program, *arguments = shlex.split(printed["See it in Dagster"])
    assert program == "dagster"

    with dagster_page(browser, tmp_path / "log", arguments, **dict([home.split("=")])) as page:
        listed = open_entry(page, urlsplit(printed["Then open"]).path, "incidents")
        listed.get_by_role("link", name="Answer").first.click()

        expect(page.locator(".CodeMirror").first).to_contain_text("one-off: ", timeout=60_000)
        page.goto("/assets/orders_raw")
        expect(page.get_by_text("mended: true").first).to_be_visible(timeout=60_000)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_health_report_draws_fits_and_loads_nothing(report, browser, pictures, size, scheme):
    page, problems = browser.new_page(viewport=size, color_scheme=scheme), []
    page.on("request", lambda request: problems.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda said: said.type == "error" and problems.append(said.text))
    page.goto(report)

    page.locator(".table summary").first.focus()
    page.keyboard.press("Enter")

    chart = page.locator("figure", has_text="currency: share of EUR").first
    chart.scroll_into_view_if_needed()
    for shown in ("Expected", "Incident", "Feb 2026"):
        expect(chart.locator("svg")).to_contain_text(shown)
    page.set_viewport_size(size | {"height": 1060})
    page.evaluate("scrollTo(0, 0); document.activeElement.blur()")
    page.wait_for_timeout(1000)
    page.screenshot(path=pictures / f"health-{size['width']}-{scheme}.png")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert [each for each in problems if not str(each).startswith(("data:", report))] == []


def test_the_health_report_is_searched_and_filtered(report, browser):
    page = browser.new_page()
    page.goto(report)
    tables = page.locator(".table:visible .name")

    page.get_by_label("Search").fill("TICKETS")
    expect(tables).to_contain_text(["support_tickets"])
    expect(page.locator("#tables").get_by_role("status")).to_have_text("1 of 3 match.")
    page.get_by_label("Search").fill("")
    page.get_by_label("Owner").select_option("team:orders")
    expect(tables).to_have_text(["orders_curatedteam:orders"])
    page.get_by_label("Owner").select_option("")
    page.get_by_label("Status").select_option("healthy")
    expect(tables).to_have_count(1)
    expect(page.locator("#open .entry:visible")).to_have_count(0)
