import subprocess
from pathlib import Path

import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.benchmarks.changes import Corpus, trial
from drift_watch_tests.reports.changes.folders import DATA, MODELS, SCHEMA
from drift_watch_tests.small_shop import run_command

RATES = "select rate from read_csv('./rates.csv')"
NET = ("cents / 100 as gross", "cents / 120 as gross, 1 as fee")


def test_only_what_reads_a_changed_column_is_affected(folders):
    said = folders.said(staged=NET)

    assert said["edited"] == {
        "staged": {"rows": False, "columns": {"fee": "added", "gross": "changed"}}
    }
    assert said["affected"] == ["staged", "wide", "takings"]
    assert said["reports"] == [{"name": "takings", "owners": []}]
    assert said["models"]["takings"]["evidence"][0]["text"] == "sum(gross) as gross"
    assert "impact" not in said


def test_a_new_column_goes_only_as_far_as_the_stars(folders):
    assert folders.said(staged=("as gross", "as gross, 1 as fee"))["affected"] == ["staged", "wide"]


def test_a_new_column_changes_the_rows_of_a_distinct_star(folders):
    folders.models["pairs"] = "select region from staged"
    folders.models["unique_pairs"] = "select count(*) as n from (select distinct * from pairs)"

    assert "unique_pairs" in folders.said(pairs=("region", "region, day"))["affected"]


def test_reordered_columns_change_a_union_by_position(folders):
    folders.models["pairs"] = "select id, customer_id from orders"
    folders.models["both_kinds"] = "select 1 as a, 2 as b union all select * from pairs"

    said = folders.said(pairs="select customer_id, id from orders")

    assert said["models"]["both_kinds"]["columns"] == {"a": "changed", "b": "changed"}


def test_a_column_that_is_renamed_in_its_readers_too_changes_none_of_them(folders):
    said = folders.said(staged=("as gross", "as amount"), takings=("sum(gross)", "sum(amount)"))

    assert (said["affected"], said["rewritten"]) == (["staged", "wide"], ["takings"])
    assert said["selection"] == "staged wide takings"


def test_logic_that_moves_into_a_new_model_or_out_of_one_changes_nothing(folders):
    cents = "select *, cents / 100 as gross from orders"
    staged = "select id, customer_id, day, region, email, gross from priced"

    assert folders.said(priced=cents, staged=staged)["affected"] == ["priced"]
    assert folders.said(wide=None, takings=("wide", "staged"))["affected"] == []


def test_a_join_that_no_longer_repeats_rows_is_affected_though_it_reads_no_column(folders):
    said = folders.said(
        tiers="select id as customer_id, max(tier) as tier from customers group by 1"
    )

    assert said["models"]["tiered"]["rows"]


def test_a_removed_column_breaks_its_readers_and_all_below_them(folders):
    folders.models["days"] = "select day from takings"
    folders.models["rest"] = "select * exclude (gross) from staged"
    folders.models["idle"] = "with x as (select id, gross from staged) select id from x"

    done = folders.run("--fail-on", "breaking", staged=(", cents / 100 as gross", ""))
    said = folders.said(staged=(", cents / 100 as gross", ""))

    assert set(said["broken"]) == {"takings", "rest", "idle"}
    assert said["broken"]["takings"] == [{"reads": "wide.gross", "sure": True}]
    assert said["models"]["days"]["blocked_by"] == "takings"
    assert "counts" not in said["affected"]
    assert done.exit_code == 1
    assert "takings.sql:2: sum(gross) as gross" in done.stdout


def test_a_column_that_is_named_like_a_keyword_breaks_its_readers_too(folders):
    assert "takings" in folders.said(staged=(" day,", ""))["broken"]


def test_a_removed_model_breaks_those_that_still_name_it(folders):
    assert folders.said(wide=None)["broken"] == {"takings": [{"reads": "wide", "sure": True}]}


def test_a_new_parent_that_lacks_a_column_breaks_it(folders):
    assert folders.said(tiered=("tiers", "counts"))["broken"]["tiered"][0]["reads"] == "customer_id"


def test_what_cannot_be_read_is_assumed(folders):
    folders.models["opaque"] = "select * from some_view"
    folders.models["garbled"] = "select gross from staged where ("

    said = folders.said(staged=(", cents / 100 as gross", ""))

    assert "without depending on it" in said["models"]["opaque"]["assumed"]
    assert said["broken"]["garbled"] == [{"reads": "staged.gross", "sure": False}]


def test_a_git_ref_is_where_the_branch_left_it(folders):
    def git(*words):
        subprocess.run(["git", *words], check=True, capture_output=True)

    def commit(**edits):
        folders.write("models", MODELS | {"rates": RATES} | edits)
        git("add", "models", "schema.sql", "rates.csv")
        git("commit", "-m", "An edit")

    git("init", "-b", "main")
    Path("rates.csv").write_text("rate\n1\n")
    commit()
    git("branch", "mine")
    commit(counts="select 1 as one")
    git("checkout", "mine")
    folders.write("models", MODELS | {"rates": RATES, "staged": MODELS["staged"].replace(*NET)})
    command = ("diff", "--sql", "models", "--schema", "schema.sql", "--select", "--base")

    assert {*run_command(*command, "main").split()} == {"staged", "wide", "takings"}
    with pytest.raises(DriftWatchError, match="neither a file nor a git ref"):
        run_command(*command, "mian")
    for same in ("", "models"):
        with pytest.raises(DriftWatchError, match=r"is empty|the head itself"):
            run_command(*command, same)

    folders.write("models", MODELS | {"rates": RATES})
    Path("rates.csv").write_text("rate\n2\n")
    Path("schema.sql").write_text(SCHEMA.replace(", tier varchar", ""))

    assert set(run_command(*command, "main").split()) == {"rates", "customers", "tiers", "tiered"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fail-on", "lots"], "takes `breaking` or a percentage"),
        (["--fail-on", "5%"], "needs --database FILE or --measure"),
        (["--json", "--select"], "only one of"),
        (["--measure"], "needs a Dagster or dbt project"),
        (["--accept"], "needs your Dagster definitions"),
        (["--database", "none.duckdb"], "no such file"),
    ],
)
def test_a_mistake_in_the_options_is_named(folders, options, message):
    with pytest.raises(DriftWatchError, match=message):
        folders.run(*options, staged=NET)


def test_seeded_edits_miss_nothing_and_measure_what_a_build_gives(folders, tmp_path):
    folders.write("models", MODELS)
    (tmp_path / "data.sql").write_text(DATA)
    (tmp_path / "scratch").mkdir()
    corpus = Corpus(tmp_path, tmp_path / "scratch")

    for seed in range(28):
        found = trial(corpus, seed)
        assert found.changed <= found.flagged, found.patch
        assert not (found.wrong_totals or found.wrong_flags), found.patch
