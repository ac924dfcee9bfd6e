"""What a profile costs, against only decoding the file and against the usual tools."""

import tempfile
from pathlib import Path

from drift_watch_tests.benchmarks.measuring import DRIFT_WATCH, python, run

WRITE = """
import duckdb, sys
def draw(n, salt): return f"(hash(i, {salt}) % {n})::bigint"
columns = [
    "i as order_id",
    f"{draw(500_000, 1)} as customer_id",
    f"md5({draw(2_000_000, 2)}::text) as visit_id",
    f"'user' || {draw(500_000, 3)} || '@example.com' as email",
    f"timestamp '2026-03-14' + to_seconds({draw(86_400, 4)}) as created_at",
    f"date '2026-03-14' + {draw(9, 5)}::int as promised_on",
    f"{draw(10, 6)} = 0 as is_gift",
    *(f"'v' || {draw(n, 10 + n)} as label_{n}" for n in (3, 6, 20, 200, 5000)),
    *(f"{draw(n, 20 + n)} as count_{n}" for n in (10, 1000, 100_000)),
    *(f"case when {draw(20, 30 + k)} > 0 then exp({draw(70_000, 40 + k)} / 1e4) end as amount_{k}"
      for k in range(5)),
]
duckdb.execute("set enable_progress_bar = false")
duckdb.sql(f"select {', '.join(columns)} from range({sys.argv[2]}) t(i)").to_parquet(sys.argv[1])
"""
DECODE = """
import sys, pyarrow.parquet as pq
for _ in pq.ParquetFile(sys.argv[1]).iter_batches(131072): pass
"""
PEERS = {
    "DuckDB SUMMARIZE": """
import duckdb, sys
duckdb.execute("summarize from read_parquet(?)", [sys.argv[1]]).fetchall()
""",
    "pandas describe": """
import pandas, sys
pandas.read_parquet(sys.argv[1]).describe(include="all")
""",
}


def main():
    print(f"{'rows':>11} {'':18} {'CPU s':>7} {'x decode':>9} {'wall s':>7} {'MB':>6}")
    for rows, peers, repeats in ((5_000_000, PEERS, 3), (50_000_000, {}, 1)):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "orders.parquet")
            python(WRITE, file, rows)
            costs = {
                "decoding alone": min(python(DECODE, file) for _ in range(repeats)),
                "drift-watch": min(
                    run(*DRIFT_WATCH, "profile", file, "--json") for _ in range(repeats)
                ),
            } | {name: python(code, file) for name, code in peers.items()}
        for name, cost in costs.items():
            ratio = cost.cpu / costs["decoding alone"].cpu
            figures = f"{cost.cpu:7.1f} {ratio:9.2f} {cost.seconds:7.1f} {cost.megabytes:6.0f}"
            print(f"{rows:11,} {name:18} {figures}")


if __name__ == "__main__":
    main()
