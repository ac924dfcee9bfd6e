"""What comes from the data stays text wherever it is shown, and what is sensitive is not shown."""

import json
import re
from html.parser import HTMLParser

import dagster as dg
import pytest
from markdown_it import MarkdownIt

from drift_watch_tests.small_shop import DAILY, day

ROUTES = [{"slack_variable": "SLACK", "email": "all@example.com", "webhook_variable": "PAGER"}]
NASTY = "=SUM(A1)|<script>](http://x) @channel <!here>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def markdown(shop):
    return shop.evaluation("orders", "drift").metadata["incident 1"].value


def test_values_stay_text(shop, inbox):
    shop.start(alerts={"routes": ROUTES}).load(0, euro=NASTY)
    shop.settle()
    shop.command("review", 1, "defect", "--name", NASTY, "--reason", NASTY)
    shop.settle()

    mail = inbox.mail[0]
    pages = [
        shop.command("incidents", "show", 1, "--html"),
        next(mail.iter_attachments()).get_content(),
        MarkdownIt("commonmark").enable("table").render(markdown(shop)),
    ]
    for page in map(Page, pages):
        assert f"30% of rows are {NASTY}" in page.text
        assert "script" not in page.tags
        assert all(
            a.startswith(("data:", "/guess/", "/assets/", "http://localhost:3000/"))
            for a in page.addresses
        )
    assert shop.incident().impact.effects["revenue"].changed  # and in the repair's SQL
    assert mail.get_body().get_content_type() == "text/plain"
    assert NASTY in mail.get_body().get_content()
    assert NASTY in inbox.pager[0]["payload"]["custom_details"]["text"]
    assert {block["text"]["type"] for block in inbox.slack[0]["blocks"]} == {"plain_text"}
    assert "<" not in json.dumps(inbox.slack)


@pytest.mark.parametrize("key", ["", "a key"])
@pytest.mark.stories
def test_no_value_of_a_sensitive_column_is_shown(shop, inbox, monkeypatch, capfd, key):
    monkeypatch.setenv("DRIFT_WATCH_HASH_KEY", key)
    joined = "select day from staged join (values ('USD'), ('EUR')) r(c) on currency = r.c"
    shop.sql(f"create table joined as {joined}")
    more = [
        shop._model("joined", "staged", DAILY, joined),
        shop._model("cast", "staged", DAILY, "select day, currency::int n from staged"),
    ]
    columns = {"currency": {"sensitive": True}, "amount": {"sensitive": True}}
    shop.start(
        dg.Definitions(more), alerts={"routes": ROUTES}, tables={"orders": {"columns": columns}}
    )
    shop.load(0, models=["staged", "revenue", "joined"], euro="zloty")
    shop.settle()
    shop.command(
        "impact", "currency", "--incident", 1, "--repair", "replace(currency, 'zloty', 'EUR')"
    )
    shop.settle()

    logs = (e for run in shop.instance.get_runs() for e in shop.instance.all_logs(run.run_id))
    shown = [
        *(shop.command("incidents", "show", 1, *form) for form in ([], ["--json"], ["--html"])),
        shop.command("explain", "revenue", day(0)),
        shop.command("alerts", "--json"),
        markdown(shop),
        json.dumps([inbox.slack, inbox.pager]),
        *(
            part.get_content()
            for mail in inbox.mail
            for part in mail.walk()
            if not part.is_multipart()
        ),
        *map(dg.serialize_value, logs),
        *capfd.readouterr(),
    ]
    assert "revenue, 5 February: there are 140 rows instead of 200 (30% too few)." in shop.note()
    assert "finds no row in r, and drops 30%" in shop.note()
    assert inbox.slack
    for text in shown:
        assert not re.search(r"\b(zloty|EUR|USD|21,?900)\b", text), text


@pytest.mark.stories
def test_what_a_sensitive_column_is_made_from_is_sensitive_too(shop):
    wide = "pivot (from staged) on currency using sum(amount)"
    spec = dg.AssetSpec("wide", deps=["staged"], metadata={"drift_watch/sql": wide})
    marked = {"staged": {"columns": {"currency": {"sensitive": True}}}}
    shop.start(dg.Definitions([spec]), watch="staged", tables=marked).load(0, euro="zloty")
    shop.settle()
    assert shop.incident().table == "orders"

    for repair in (
        "replace(currency, 'zloty', 'EUR')",
        '(select replace(currency, "zloty", "EUR"))',
    ):
        shop.command("impact", "currency", "--incident", 1, "--repair", repair)
        shop.settle()
        assert not re.search("zloty|EUR", shop.command("incidents", "show", 1, "--json"))
