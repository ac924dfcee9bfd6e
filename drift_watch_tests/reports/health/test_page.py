"""What is in the health report. The browser tests see that it works."""

import html
import json
import re
import zlib
from base64 import b64decode

import dagster as dg

from drift_watch.reports.health import page as health
from drift_watch_tests.small_shop import Deployment, day


def written(shop):
    shop.command("report", "--html", shop.folder / "health.html")
    return (shop.folder / "health.html").read_text("utf-8")


def charts_in(page):
    packed = re.findall(r'data-charts="([^"]+)"', page)
    lines = (line for each in packed for line in zlib.decompress(b64decode(each)).splitlines())
    return {chart["title"]: chart["data"] for chart in map(json.loads, lines)}


def test_each_figure_has_its_range_and_its_incident_marked_even_after_the_fix(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.command("annotate", "orders", day(-3), "expected", "--note", "A sale")
    [euros] = charts_in(written(shop))["currency: share of EUR"]["periods"]
    assert euros["y"][-2:] == [0.3, 0]
    assert 0 < euros["low"][-1] < 0.3 < euros["high"][-1]

    shop.answer("defect")
    shop.answer("restate", "revenue")
    shop.load(0)
    shop.settle()

    charts = charts_in(written(shop))
    marks = [(m["kind"], m["note"], m["y"]) for m in charts["currency: share of EUR"]["marks"]]
    assert marks == [("Annotation", "A sale", None), ("Incident", "Incident 1 (settled)", 0)]
    assert charts["currency: share of EUR"]["periods"][0]["y"][-1] == 0.3
    assert charts["rows where currency = USD"]["periods"][0]["y"][-1] == 140
    assert min(filter(None, charts["rows"]["periods"][0]["low"])) > 0


def test_it_shows_no_personal_value_and_users_text_stays_text(tmp_path):
    nasty = "</script><img src=//x onerror=a()>"
    with Deployment(tmp_path) as site:
        site.sql(
            f"""create table people as select date '2025-01-01' + d::int as day,
            'person' || i % 3 || '@example.com' as email, 777000 + i % 2 as salary,
            if(i % 2 = 0, '{nasty}', 'basic') as plan, if(i % 9 = 0, null, 'p' || i % 2) as secret
            from range(30) a(d), range(200) b(i)"""
        )
        marked = {"salary": {"sensitive": True}, "secret": {"sensitive": True}}
        tables = {"people": {"time_column": "day", "columns": marked}}
        definitions = dg.Definitions([dg.AssetSpec("people")])
        site.wrap(definitions, watch="people", tables=tables).settle()
        site.command("corrections", "add", "people", "2025-01-02", "--name", nasty, "--reason", "a")
        page = written(site)

    charts = charts_in(page)
    markup = page[: page.index("<script")]
    assert f"plan: share of {nasty}" in charts
    assert nasty not in page
    assert nasty in html.unescape(markup)
    assert not re.search("person[0-9]|777000|777,000|share of p[01]", markup + json.dumps(charts))
    assert [title for title in charts if re.search("email|salary|secret", title)] == [
        "secret: share of nulls"
    ]


def test_charts_beyond_the_size_limit_are_left_out_and_it_says_so(shop, monkeypatch):
    shop.start()
    assert "more charts than fit" not in written(shop)

    monkeypatch.setattr(health, "_CHART_BYTES", 100)

    assert list(charts_in(page := written(shop))) == ["rows"]
    assert "more charts than fit" in page
