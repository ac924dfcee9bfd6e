"""The exposure command masks code as an incident does, without any profile."""

import json

import pytest

from drift_watch_tests.small_shop import run_command

FILTER = "select n from {} where n > 7 and {} <> 'Tuva' and plan = 'pro'"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def quoted(*words):
    found = json.loads(run_command("exposure", "raw.n", "--json", *words))
    return found["columns"]["raw.n"]["models"]["mart"]["evidence"][0]["text"]


def test_a_column_is_personal_by_its_name_upstream(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "schema.sql").write_text("create table raw (n int, full_name text, plan text)")
    (tmp_path / "models/staged.sql").write_text("select n, full_name as who, plan from raw")
    (tmp_path / "models/mart.sql").write_text(FILTER.format("staged", "who"))

    text = quoted("--sql", tmp_path / "models", "--schema", tmp_path / "schema.sql")

    assert text == FILTER.format("staged", "who").replace("'Tuva'", "…")


@pytest.mark.parametrize(("tags", "shown"), [(["pii"], "…"), ([], "'Tuva'")])
def test_a_column_is_personal_by_its_marking_in_dbt(tmp_path, tags, shown):
    def node(name, kind, **more):
        place = {"original_file_path": f"{name}.sql", "schema": "main", "database": "db"}
        return {"name": name, "alias": name, "resource_type": kind, **place, **more}

    columns = {c: {"name": c, "tags": tags if c == "ward" else []} for c in ("n", "ward", "plan")}
    query = FILTER.format("db.main.raw", "ward")
    reads = {"depends_on": {"nodes": ["seed.p.raw"]}, "config": {"materialized": "table"}}
    nodes = {
        "seed.p.raw": node("raw", "seed", columns=columns),
        "model.p.mart": node("mart", "model", raw_code=query, compiled_code=query, **reads),
    }
    manifest = {"metadata": {"adapter_type": "duckdb"}, "nodes": nodes, "macros": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))

    assert quoted("--manifest", tmp_path / "manifest.json") == query.replace("'Tuva'", shown)
