import dagster as dg
import pytest

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.tasks import Task
from drift_watch.monitoring.profiling import read_table
from drift_watch.monitoring.records import profiles_between
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch_tests.small_shop import Deployment

PRODUCTS = """select 'SKU-' || i as sku, if(i < 5, 'beverage', 'food') as type, 100 + i as price
    from range(12) t(i)"""


@pytest.fixture
def site(tmp_path):
    with Deployment(tmp_path) as made:
        made.sql(f"create table products as {PRODUCTS}")
        made.wrap(dg.Definitions([dg.AssetSpec("products")]), watch="products")
        findings_after(made, "select 1")
        yield made


def findings_after(site, statement):
    site.sql(statement)
    wrapped = wrapped_in(site.definitions)
    project, request = wrapped.project, Task(kind="profile", asset="products")
    with AssetSource(wrapped, site.instance, None) as source:
        results = read_table(project, source, project.tables["products"], [request])
    return [finding.sentence for result in results for finding in result.findings]


ALARMING = {
    "insert into products values ('SKU-1', 'food', 1)": "sku: it is no longer unique: 1 row",
    "update products set type = 'drink' where type = 'beverage'": "type: `beverage` became `drink`",
    "update products set type = 'food'": "type: `beverage` has disappeared; it was 42% of rows.",
    "delete from products where price >= 108": "rows: 33% of rows are gone from the table.",
    "update products set type = null where price >= 108": "type: nulls went from 0% to 33% of rows",
    "update products set price = price * 100": "price: its average is 100 times the previous 105.5",
    "alter table products drop price": "price: the column is gone from the table.",
}


@pytest.mark.parametrize(("statement", "sentence"), ALARMING.items())
def test_it_is_compared_with_its_last_snapshot_from_its_second_reading_on(
    site, statement, sentence
):
    assert findings_after(site, statement)[0].startswith(sentence)
    assert findings_after(site, f"create or replace table products as {PRODUCTS}") == []


@pytest.mark.parametrize(
    "statement",
    [
        "insert into products values ('SKU-12', 'snack', 100)",
        "update products set price = 120 where sku = 'SKU-1'",
        "update products set type = 'food' where sku = 'SKU-1'",
        "delete from products where sku = 'SKU-1'",
    ],
)
def test_an_ordinary_update_is_no_finding(site, statement):
    assert findings_after(site, statement) == []


def test_an_unchanged_table_stores_no_new_snapshot_and_is_then_steady(site):
    for _ in range(2):
        findings_after(site, "select 1")

    [only] = site.store.fetch(profiles_between, "products", ALL_TIME.start, ALL_TIME.end)
    assert only.evaluation.status == "steady"


def test_a_key_may_repeat_in_a_table_that_keeps_its_versions(site):
    findings_after(site, "alter table products add is_current boolean default true")

    assert findings_after(site, "insert into products values ('SKU-1', 'food', 99, true)") == []


def test_a_status_that_few_rows_had_may_go(site):
    more = "select 'NEW-' || i, if(i < 2, 'trial', 'food'), 105 from range(30) t(i)"
    findings_after(site, f"insert into products {more}")

    assert findings_after(site, "update products set type = 'food' where type = 'trial'") == []
