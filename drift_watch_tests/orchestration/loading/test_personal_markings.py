"""What makes a column personal besides its own name and values."""

import json
import shutil
from pathlib import Path

import dagster as dg
import pytest

import drift_watch
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.inspection.diagnosis import diagnose
from drift_watch_tests.small_shop import Deployment


def reasons(project):
    listed = diagnose(wrapped_in(project.definitions), project.instance)
    return {d.subject: d.text.partition(", because ")[2] for d in listed if "as personal" in d.text}


def model(name, parent, query):
    return dg.AssetSpec(name, deps=[parent], metadata={"drift_watch/sql": query})


def test_doctor_lists_personal_columns_before_any_profile(tmp_path):
    ward = dg.TableColumn("ward", tags={"pii": "true"})
    tagged = dg.TableSchema([ward, *map(dg.TableColumn, ("email", "phone", "zip"))])
    copied = """select lower(email) as handle, ward as place, max(phone) as reach, count(zip) as n
        from raw group by all"""
    with Deployment(tmp_path) as project:
        project.sql(
            "create table raw as select 'u' || i % 3 as email, 'w' as ward, '10.0.0.' || i as peer,"
            " 'x' as phone, 'z' as zip, 'A-' || i as order_id from range(30) t(i);"
            f" create table copy as {copied}"
        )
        raw = dg.AssetSpec("raw", metadata={"dagster/column_schema": tagged})
        project.wrap(dg.Definitions([raw, model("copy", "raw", copied)]), watch=["raw", "copy"])

        assert reasons(project) == {
            "raw.email": "its name suggests email addresses.",
            "raw.ward": "it is marked as personal.",
            "raw.peer": "its values look like IP or device addresses.",
            "raw.phone": "its name suggests phone numbers.",
            "raw.zip": "its name suggests postal addresses.",
            "copy.handle": "it shares its values with raw.email.",
            "copy.reach": "it shares its values with raw.phone.",
            "copy.place": "it shares its values with raw.ward.",
        }


def test_a_personal_column_of_a_table_that_is_no_asset_stays_personal_when_renamed(tmp_path):
    query = "select upper(s.last_name) as served_by, s.shop as place from staff as s"
    with Deployment(tmp_path) as project:
        project.sql("create table sales as select 'X' as served_by, 'Y' as place")
        sales = dg.AssetSpec("sales", metadata={"drift_watch/sql": query})
        project.wrap(dg.Definitions([sales]), watch="sales")

        assert reasons(project) == {"sales.served_by": "it shares its values with last_name."}


@pytest.mark.stories
def test_an_error_about_a_row_does_not_quote_it(tmp_path):
    with Deployment(tmp_path) as project:
        project.sql(
            "create table raw as select 'bob' || '@example.com' as email;"
            "create view typed as select email::int as n from raw"
        )
        project.wrap(dg.Definitions([dg.AssetSpec("typed")]), watch="typed")
        runs = project.settle()

        told = project.evaluation("typed", "drift").description
        assert "ConversionException: Conversion Error: Could not convert string •••" in told
        logged = "".join(str(project.instance.all_logs(run.run_id)) for run in runs)
        assert "bob@" not in logged + (tmp_path / "store.db").read_bytes().decode("latin-1")


@pytest.mark.examples
def test_dbts_markings_are_read(tmp_path):
    pytest.importorskip("dagster_dbt")
    from dagster_dbt import dbt_assets

    from drift_watch.examples.dbt.definitions import EXAMPLE

    shutil.copytree(
        Path(drift_watch.__file__).parent / "examples/dbt", tmp_path, dirs_exist_ok=True
    )
    (tmp_path / "models/marked.yml").write_text("""
models:
  - name: basket_sizes
    columns:
      - {name: a, config: {meta: {contains_pii: true}}}
      - {name: b, config: {tags: [pii]}}
      - {name: c, policy_tags: [projects/p/locations/eu/taxonomies/1/policyTags/2]}
      - {name: d, config: {meta: {contains_pii: false}}}
      - {name: e, config: {tags: [pii]}}
""")
    EXAMPLE.definitions(tmp_path)  # parses it

    @dbt_assets(manifest=json.loads((tmp_path / "target/manifest.json").read_text()))
    def models(): ...

    with Deployment(tmp_path) as project:
        overruled = {"basket_sizes": {"columns": {"E": {"sensitive": False}}}}
        project.wrap(dg.Definitions([models]), watch="basket_sizes", tables=overruled)
        personal = PersonalColumns(wrapped_in(project.definitions).project)

        assert [c for c in "abcde" if personal.reason("basket_sizes", c)] == ["a", "b", "c"]


def test_a_tag_counts_where_the_name_alone_would_not(tmp_path):
    columns = [dg.TableColumn(c, tags={"pii": "true"}) for c in ("account_no", "last_login")]
    raw = dg.AssetSpec("raw", metadata={"dagster/column_schema": dg.TableSchema(columns)})
    with Deployment(tmp_path) as project:
        project.sql("create table raw as select 1001 as account_no, now() as last_login")
        project.wrap(dg.Definitions([raw]), watch="raw")

        marked = "it is marked as personal."
        assert reasons(project) == {"raw.account_no": marked, "raw.last_login": marked}


def test_doctor_says_why_columns_that_are_not_known_to_be_personal_are_hidden(tmp_path):
    tagged = dg.TableSchema([dg.TableColumn("ward", tags={"pii": "true"}), dg.TableColumn("ref")])
    raw = dg.AssetSpec("raw", metadata={"dagster/column_schema": tagged})
    with Deployment(tmp_path) as project:
        project.sql(
            "create table raw as select 'w' as ward, 4155550123 as ref;"
            " create table mart as select 1 as n, 'x' as plan"
        )
        assets = [raw, dg.AssetSpec("mart", deps=["raw"])]
        project.wrap(dg.Definitions(assets), watch=["raw", "mart"])
        found = list(diagnose(wrapped_in(project.definitions), project.instance))

    [warning] = [d for d in found if d.subject.startswith("mart") and "personal" in d.text]
    assert warning.result == "warning"
    assert warning.text.startswith("The values of n, plan are hidden")
    assert "raw.ward is marked as personal, and cannot be followed through mart" in warning.text
    [doubt] = [d.text for d in found if d.subject == "raw.ref"]
    assert doubt.startswith("Its values are not stored, because they are long numbers")
