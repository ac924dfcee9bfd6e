"""The edit that `init --write` makes, and the wrap of a `@dg.definitions` function."""

import runpy

import dagster as dg
import pytest

from drift_watch import DriftWatchError, with_drift_watch
from drift_watch.orchestration.inspection.wrapping import wrapping

PLAIN = 'import dagster as dg\n\n# café\ndefs = dg.Definitions([dg.AssetSpec("orders")])\n'
LAZY = """from __future__ import annotations
from pathlib import Path
import dagster as dg

@dg.definitions
def defs():
    return dg.Definitions([dg.AssetSpec("orders")])"""
MERGED = f"""{PLAIN}if True:
    defs = dg.Definitions.merge(defs, dg.Definitions([dg.AssetSpec("rates")]))

from pathlib import Path

if __name__ == "__main__":
    raise SystemExit
"""


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# coding: latin-1\n{PLAIN}".encode("latin-1"),
        LAZY.encode(),
        MERGED.encode(),
    ],
    ids=["plain", "windows", "latin-1", "lazy", "merged"],
)
def test_the_edited_file_gives_watched_definitions_and_keeps_its_own_lines(tmp_path, saved):
    file, config = tmp_path / "src/shop/definitions.py", tmp_path / "drift_watch.yaml"
    file.parent.mkdir(parents=True)
    file.write_bytes(saved)
    config.write_text("watch: orders")

    wrapping(file, "defs", config).apply()

    after = file.read_bytes()
    assert set(saved.splitlines()) < set(after.splitlines())
    assert after.count(b"\r\n") in (0, after.count(b"\n"))
    defs = runpy.run_path(str(file))["defs"]
    loaded = defs if isinstance(defs, dg.Definitions) else defs()
    assert loaded.get_repository_def().has_sensor_def("drift_watch")


def test_a_function_stays_lazy_and_keeps_its_context(tmp_path):
    @dg.definitions
    def defs(context: dg.ComponentLoadContext):
        return dg.Definitions([dg.AssetSpec(context)])

    wrapped = with_drift_watch(defs, tmp_path / "later.yaml")
    (tmp_path / "later.yaml").write_text("watch: orders")

    assert wrapped("orders").resolve_sensor_def("drift_watch")


def test_anything_else_is_refused():
    with pytest.raises(DriftWatchError, match="and not function"):
        with_drift_watch(lambda: dg.Definitions(), "drift_watch.yaml")
