"""A manifest that was only parsed is read where its templates leave no doubt, and else assumed."""

import subprocess
import sys
from pathlib import Path

import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.dbt.artifacts import Manifest, read_artifact
from drift_watch.lineage.dbt.project import DbtProject
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.logic import Input, Move, Unreadable

pytestmark = pytest.mark.xdist_group("dbt rendering")

COLUMNS = ("id", "day", "currency", "amount")
INCREMENTAL = "{{ config(materialized='incremental') }}"
MACROS = """
{% macro _doubled(column) %}{{ return(adapter.dispatch('doubled')(column)) }}{% endmacro %}
{% macro default__doubled(column) %}id{% endmacro %}
{% macro duckdb__doubled(column) %}2 * {{ column }}{% endmacro %}
{% macro chosen() %}{{ var('column', 'id') }}{% endmacro %}
{% macro key(columns) %}
  {% set blank = '' if var('blank', false) else 'none' %}{% set parts = [] %}
  {% for c in columns %}{% do parts.append("coalesce(" ~ c ~ ", '" ~ blank ~ "')") %}{% endfor %}
  {{ dbt.hash(dbt.concat(parts)) }}
{% endmacro %}
"""
# Each template, in which ORDERS is the source, and the columns that it can use.
READ = {
    "select {{ _doubled('amount') }} as x from ORDERS": "amount",
    "select {{ dbt.date_trunc('day', 'day') }} as x from ORDERS": "day",
    "select {{ key(['id', 'currency']) }} as x from ORDERS": "id currency",
    "select {% for c in ['id', 'day'] %}{{ c }}, {% endfor %} 1 as x from ORDERS": "id day",
    "select id from ORDERS where day >= date '{{ var('start', '2026-01-01') }}'": "id day",
    "select id from ORDERS where day > current_date - {{ var('days', 3) }}": "id day",
    "select id from ORDERS where day > date_add(today(), -{{ var('days', 3) }})": "id day",
    "select id from ORDERS where day > now() - interval '{{ var('days', 3) }} days'": "id day",
    "select id from ORDERS where amount > {{ var('least', 0) }}": "id amount",
    "select id, '{{ invocation_id }}' as run from ORDERS -- {{ env_var('BY', '') }}": "id",
    "select id from ORDERS {% if target.name == 'ci' %} where amount > 0 {% endif %}": "id amount",
    "select {{ 'day' if var('daily', none) is none else 'id' }} as x from ORDERS": "id day",
    "select {{ 'day' if chosen() == 'day' else 'id' }} as x from ORDERS": "id day",
    "select id from ORDERS {% if is_incremental() %} where amount > 0 {% endif %}": "id amount",
    "select {{ 'day' if var('a', true) and not var('a', false) else 'id' }} from ORDERS": "id day",
    "select {{ 'day' if env_var('a', '') and not var('a', '') else 'id' }} from ORDERS": "id day",
    "select {{ 'day' if project_name is defined else 'id' }} from ORDERS": "id day",
    "{{ config(schema=var('schema', 'a'), materialized='table') }} select id from ORDERS": "id",
    INCREMENTAL + "select id from ORDERS where {% if is_incremental() %}"
    " day > '{{ var('start') }}' {% else %} amount > 0 {% endif %}": "id day amount",
}
ASSUMED = [
    "{{ config(materialized=var('kind', 'table')) }} select id from ORDERS",
    "{{ config(materialized='view' if target.name == 'dev' else 'table') }} select id from ORDERS",
    "{{ config(post_hook=var('hook', 'select 1')) }} select id from ORDERS",
    "{{ config(sql_header='create temp macro abs(x) as 1;') }} select abs(id) from ORDERS",
    "select {{ 'day' if 'prod' in this | string else 'id' }} from ORDERS",
    "select {{ 'day' if 'prod' in this | lower else 'id' }} from ORDERS",
    "select {{ var('column', 'id') }} from ORDERS",
    "select {{ chosen() | upper }} from ORDERS",
    "select \"{{ var('column', 'id') }}\" from ORDERS",
    "select id_{{ var('number', 1) }} from ORDERS",
    "select amount - {{ var('discount', 0) }} as x from ORDERS",
    "select id from ORDERS where amount > {{ var('set_to_a_column', 0) }}",
    "select id from ORDERS order by {{ var('place', 1) }} limit 5",
    "select id from ORDERS where amount > {{ var('least', 'id') }}",
    "select {{ var('columns', ['id']) | join(', ') }} from ORDERS",
    "select {{ ', '.join(var('columns', ['id'])) }} from ORDERS",
    "select {{ var('column', 'id')[1:3] }} from ORDERS",
    "select {% for c in var('columns', []) %}{{ c }}, {% endfor %} id from ORDERS",
    "select {{ {'a': 'amount'}.get(var('kind', 'b'), 'id') }} from ORDERS",
    "select columns('{{ var('pattern', 'id') }}') from ORDERS",
    "select o.id from ORDERS as o, '{{ env_var('FILE', 'a.csv') }}'",
    "select {{ 'day' if this.schema is defined else 'id' }} from ORDERS",
    "select {{ 'day' if load_relation(this) else 'id' }} from ORDERS",
    "select {{ 'day' if flags.FULL_REFRESH else 'id' }} from ORDERS",
    "select {{ run_query('select 1')[0][0] if execute else 'id' }} from ORDERS",
    "select {{ adapter.get_columns_in_relation(this)[0].name if execute }} from ORDERS",
    "select {{ 'day' if var('a', 0) else 'id' if var('b', 0) else 'amount' }} from ORDERS",
]
MOVED = {
    "select id from ORDERS where currency = 'USD'": False,
    "select id from ORDERS where currency = '{{ var('currency', 'USD') }}'": True,
    "select id from ORDERS where currency in ('GBP', '{{ env_var('CURRENCY', 'USD') }}')": True,
    "select id from ORDERS where currency = '{{ 'EUR' if var('euro', false) else 'USD' }}'": True,
}
NAMES = {template: f"model_{n}" for n, template in enumerate([*READ, *ASSUMED, *MOVED])}


@pytest.fixture(scope="module")
def analyzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    files = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
        "macros/all.sql": MACROS,
        "models/raw.yml": "{version: 2, sources: [{name: raw, tables: [{name: orders}]}]}",
        "models/pasted.sql": "{{ config(materialized='ephemeral') }} select day from ORDERS",
        "models/reader.sql": "select max(day) as last from {{ ref('pasted') }}",
        **{f"models/{name}.sql": template for template, name in NAMES.items()},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace("ORDERS", "{{ source('raw', 'orders') }}"))
    subprocess.run([Path(sys.executable).with_name("dbt"), "parse"], cwd=folder, check=True)
    manifest = read_artifact(folder / "target", Manifest)
    project = DbtProject(manifest, "duckdb", variables={"set_to_a_column": "id"})
    return ColumnAnalyzer(LineageGraph(project.nodes()), {"orders": COLUMNS})


@pytest.mark.parametrize("template", READ)
def test_a_template_is_read_for_whatever_a_run_may_set(analyzer, template):
    usages = {column: analyzer.read(NAMES[template], Input("orders", column)) for column in COLUMNS}

    assert [column for column in COLUMNS if usages[column].quotes] == READ[template].split()


@pytest.mark.parametrize("template", ASSUMED)
def test_one_whose_columns_only_a_run_knows_is_assumed(analyzer, template):
    assert analyzer.why_unreadable(NAMES[template]).reason == "dbt has not compiled it"


@pytest.mark.parametrize("template", MOVED)
def test_a_value_that_a_run_may_set_may_be_the_one_that_moved(analyzer, template):
    usage = analyzer.read(NAMES[template], Input("orders", "currency", (Move.of("EUR", "eur"),)))

    assert bool(usage.quotes) is MOVED[template]


def test_an_ephemeral_model_is_read_as_a_parent(analyzer):
    [quote] = analyzer.read("reader", Input("pasted", "day")).quotes

    assert quote.file == "models/reader.sql (rendered)"


def test_rendered_sql_is_never_run(analyzer):
    node = analyzer.graph["reader"]

    assert isinstance(node.in_full(node.code().text), Unreadable)
