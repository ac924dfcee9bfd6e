"""What `drift-watch diff` says about seeded edits, against what building them really changes.

A corpus is a folder with models/NAME.sql, schema.sql, and data.sql or data/TABLE.parquet.
"""

import argparse
import difflib
import json
import math
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import duckdb
from typer.testing import CliRunner

from drift_watch.cli import app
from drift_watch_tests.benchmarks.sql_edits import HARMLESS, candidates, is_numeric, tables_read

BUILD_SECONDS = 10
NUMBER = int | float | Decimal


class Build(NamedTuple):
    types: dict
    rows: list
    totals: dict


class Trial(NamedTuple):
    seed: int
    kind: str
    patch: str
    changed: set  # the truth
    flagged: set
    confirmed: set  # flagged, and not measured as unchanged
    is_idle: bool  # a real edit that left its own models as they were, on this data
    modified: set  # dbt's state:modified+
    measured: int
    unmeasured: list  # reasons
    wrong_totals: list
    wrong_flags: list


def close(a, b):
    if isinstance(a, float) or isinstance(b, float):
        numbers = all(isinstance(v, NUMBER) for v in (a, b))
        return numbers and (repr(a) == repr(b) or math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9))
    return a == b


def same(a, b):
    """Equal column names and rows, ignoring row order and float noise. None is a failed build."""

    def key(row):
        values = [round(float(v), 7) + 0.0 if isinstance(v, NUMBER) else v for v in row]
        return [f"{v:.6g}" if isinstance(v, float) else repr(v) for v in values], repr(values)

    if b is None or list(a.types) != list(b.types) or len(a.rows) != len(b.rows):
        return False
    pairs = zip(sorted(a.rows, key=key), sorted(b.rows, key=key), strict=True)
    return all(all(map(close, one, other)) for one, other in pairs)


class Corpus:
    """A corpus built in memory, with copies for the command in the empty folder `scratch`."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch = folder, scratch
        self.db = duckdb.connect(config={"threads": 1, "memory_limit": "2GB", "temp_directory": ""})
        self.db.execute((folder / "schema.sql").read_text())
        if (folder / "data.sql").exists():
            self.db.execute((folder / "data.sql").read_text())
        for file in sorted(folder.glob("data/*.parquet")):
            self.db.execute(f'INSERT INTO "{file.stem}" FROM read_parquet(?)', [str(file)])
        self.columns = {name: self.types(name) for (name,) in self.db.sql("SHOW TABLES").fetchall()}
        self.save("sources")
        texts = {
            f.stem: f.read_text().strip().removesuffix(";") for f in folder.glob("models/*.sql")
        }
        self.parents = {model: sorted(tables_read(texts[model])) for model in sorted(texts)}
        order = TopologicalSorter(self.parents).static_order()
        self.models = {model: texts[model] for model in order if model in texts}
        self.base = {model: self.build(model, sql) for model, sql in self.models.items()}
        self.columns |= {model: build.types for model, build in self.base.items()}
        self.save("built")

    def save(self, name):
        path = str(self.scratch / f"{name}.duckdb").replace("'", "''")
        self.db.execute(f"ATTACH '{path}' AS f; COPY FROM DATABASE memory TO f; DETACH f")

    def types(self, table):
        return {row[0]: row[1] for row in self.db.execute(f'DESCRIBE "{table}"').fetchall()}

    def build(self, model, sql, temp=""):
        timer = threading.Timer(BUILD_SECONDS, self.db.interrupt)
        timer.start()
        try:
            self.db.execute(f'CREATE {temp} TABLE "{model}" AS {sql}')
        finally:
            timer.cancel()
        types, rows = self.types(model), self.db.execute(f'FROM "{model}"').fetchall()
        totals = {}
        for at, name in enumerate(types):
            if is_numeric(types[name]):
                values = [row[at] for row in rows if row[at] is not None]
                totals[name.lower()] = float(sum(values)) if values else None
        return Build(types, rows, totals)

    def head(self, texts):
        """Build the edited models and all downstream, as temporary tables. A failure is None."""
        builds = {}
        for model, sql in (self.models | texts).items():
            parents = tables_read(sql) if model in texts else self.parents[model]
            if model in texts or any(parent in builds for parent in parents):
                builds[model] = None
                if all(builds.get(parent, True) for parent in parents):
                    with suppress(duckdb.Error):
                        builds[model] = self.build(model, sql, "TEMP")
                if model in texts and not builds[model]:
                    break
        for model in builds:
            self.db.execute(f'DROP TABLE IF EXISTS temp.main."{model}"')
        return builds

    def edit(self, seed):
        """The kind, new texts and head builds of the seed's first edit that runs."""
        for kind, texts in candidates(seed, self.models, self.columns):
            builds = self.head(texts)
            if all(builds.get(model) for model in texts):
                return kind, texts, builds

    def ask(self, texts, database=None):
        """The command's answer."""
        for side, models in {"base": self.models, "head": self.models | texts}.items():
            (self.scratch / side).mkdir(exist_ok=True)
            for model, sql in models.items():
                (self.scratch / side / f"{model}.sql").write_text(sql + "\n")
        args = ["diff", "--sql", self.scratch / "head", "--base", self.scratch / "base", "--json"]
        args += ["--schema", self.folder / "schema.sql"]
        args += ["--database", self.scratch / f"{database}.duckdb"] if database else []
        env = {"XDG_CACHE_HOME": str(self.scratch / "cache")}
        result = CliRunner().invoke(app, list(map(str, args)), env=env, catch_exceptions=False)
        assert result.stdout.startswith("{"), result.output
        return json.loads(result.stdout)


def wrong_figures(said, base, head):
    """Where a model's impact differs from its builds. No values may total 0, and infinity null."""
    if head is None:
        yield "measured, but does not build"
        return
    measures = {name.lower(): sides for name, sides in said["measures"].items()}
    for side, build in {"base": base, "head": head}.items():
        if said["rows"][side] != len(build.rows):
            yield f"{side} has {len(build.rows)} rows, not {said['rows'][side]}"
        for name in sorted((measures.keys() | build.totals.keys()) - {*said.get("withheld", ())}):
            total, given = build.totals.get(name), measures.get(name, {}).get(side)
            blank = total is None or not math.isfinite(total)
            empty = total is None and name in build.totals
            if not (close(given, total) or (blank and given is None) or (empty and given == 0)):
                yield f"{side} total of {name} is {total}, not {given}"


def trial(corpus, seed):
    """Make the seed's edit, build it, and judge the command. Odd seeds give it only the sources."""
    kind, texts, builds = corpus.edit(seed)
    patch = "\n".join(
        line
        for m, text in texts.items()
        for line in difflib.unified_diff(
            corpus.models[m].splitlines(), text.splitlines(), m, m, lineterm=""
        )
    )
    changed = {model for model, build in builds.items() if not same(corpus.base[model], build)}
    assert not (changed and kind in HARMLESS), f"seed {seed}, {kind} changes {changed}:\n{patch}"
    try:
        flagged = set(corpus.ask(texts)["affected"])
        answer = corpus.ask(texts, "sources" if seed % 2 else "built")
    except Exception as error:
        error.add_note(f"seed {seed}, {kind}:\n{patch}")
        raise
    measured, unmeasured, totals, flags = 0, [], [], []
    for model in answer["affected"]:
        said, base = answer["impact"][model], corpus.base[model]
        if said["changed"] is None:
            unmeasured.append(said["not_measured"].splitlines()[0][:80])
            continue
        measured += 1
        if wrong := list(wrong_figures(said, base, builds.get(model, base))):
            totals.append(f"{model}: {'; '.join(wrong)}")
        if said["changed"] != (model in changed):
            flags.append(f"{model}: changed is {model in changed}, not {said['changed']}")
    confirmed = {m for m in answer["affected"] if answer["impact"][m]["changed"] is not False}
    is_idle = kind not in HARMLESS and not changed & texts.keys()
    found = (changed, flagged, confirmed, is_idle, set(builds))
    return Trial(seed, kind, patch, *found, measured, unmeasured, totals, flags)


def show_faults(t):
    faults = [f"MISSED {model}" for model in sorted(t.changed - t.flagged)]
    faults += [f"WRONG {text}" for text in t.wrong_totals + t.wrong_flags]
    if t.kind in HARMLESS and t.flagged:
        faults.append(f"harmless, but flags {', '.join(sorted(t.flagged))}")
    if faults:
        print(f"\nseed {t.seed}, {t.kind}", *faults, t.patch, sep="\n", flush=True)


def summarize(title, trials):
    def count(field, among=trials):
        return sum(len(getattr(t, field)) for t in among)

    harmless, changed = [t for t in trials if t.kind in HARMLESS], count("changed")
    print(f"\n{title}: {len(trials) - len(harmless)} real edits, {len(harmless)} harmless rewrites")
    print(f"{changed} changed models\n{'':22}missed  flagged per changed  quiet rewrites")
    ways = {"diff": "flagged", "diff --database": "confirmed", "state:modified+": "modified"}
    for name, field in ways.items():
        missed = sum(len(t.changed - getattr(t, field)) for t in trials)
        quiet = sum(not getattr(t, field) for t in harmless) / (len(harmless) or math.nan)
        print(f"{name:22}{missed:6}{count(field) / (changed or math.nan):21.2f}{quiet:16.0%}")
    idle, active = ([t for t in trials if t.is_idle == is_so] for is_so in (True, False))
    ratio = count("flagged", active) / (count("changed", active) or math.nan)
    print(
        f"{len(idle)} real edits changed nothing in this data. Without them, diff flags {ratio:.2f}"
    )
    print(f"\n{'kind':22} edits  changed  flagged  state:modified+")
    for kind in sorted({t.kind for t in trials}, key=lambda kind: (kind in HARMLESS, kind)):
        among = [t for t in trials if t.kind == kind]
        real, flagged, modified = (count(f, among) for f in ("changed", "flagged", "modified"))
        print(f"{kind:22}{len(among):6}{real:9}{flagged:9}{modified:17}")
    print(f"\n{sum(t.measured for t in trials)} measured, {count('unmeasured')} not measured")
    for reason, times in Counter(r for t in trials for r in t.unmeasured).most_common():
        print(f"{times:6}  {reason}")
    print(f"{count('wrong_totals')} with a wrong total, {count('wrong_flags')} with a wrong flag")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--edits", type=int, default=200, help="per corpus")
    parser.add_argument("--seed", type=int, default=0, help="of the first edit; the rest count up")
    args, trials = parser.parse_args(), []
    for folder in args.corpora:
        with tempfile.TemporaryDirectory() as scratch:
            corpus, first = Corpus(folder, Path(scratch)), len(trials)
            for seed in range(args.seed, args.seed + args.edits):
                trials.append(trial(corpus, seed))
                show_faults(trials[-1])
        summarize(folder.name, trials[first:])
    if len(args.corpora) > 1:
        summarize("Total", trials)
    return int(any(t.changed - t.flagged or t.wrong_totals for t in trials))


if __name__ == "__main__":
    sys.exit(main())
