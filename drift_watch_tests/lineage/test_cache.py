from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.sql_folder import read_folder

MODELS = {
    "staged": "select * from orders",
    "per_code": "select code, count(*) as n from staged group by code",
    "joined": "select id, n from orders left join per_code using (code)",
    "broken": "select from where orders",
}


def analyse(folder, entries):
    cache = Cache(entries)
    what_if = WhatIf(read_folder(folder, folder / "schema.sql", "duckdb", cache), cache=cache)
    traces = [what_if.trace(column) for column in what_if.source_columns()]
    return (traces, what_if.unreadable()), cache.fresh


def test_only_what_changed_is_read_again_and_the_result_is_the_same(tmp_path):
    for name, sql in MODELS.items():
        (tmp_path / f"{name}.sql").write_text(sql)
    (tmp_path / "schema.sql").write_text("create table orders (id int, code text)")
    cold, entries = analyse(tmp_path, {})

    assert analyse(tmp_path, entries) == (cold, {})
    assert analyse(tmp_path, {slot: text[:30] for slot, text in entries.items()})[0] == cold

    (tmp_path / "staged.sql").write_text("select * from orders where id > 0")
    assert set(analyse(tmp_path, entries)[1]) == {"tables of staged", "logic of staged"}

    # It loses its key, on which the reading of the model behind it rested.
    (tmp_path / "per_code.sql").write_text("select code, 1 as n from staged")
    warm, fresh = analyse(tmp_path, entries)
    assert "logic of joined" in fresh
    assert warm == analyse(tmp_path, {})[0]
