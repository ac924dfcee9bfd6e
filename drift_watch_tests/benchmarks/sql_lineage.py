"""Random SQL models, run with a column changed: is any wrongly clear? Give the number of chains."""

import sys
from collections import Counter

from drift_watch_tests.lineage.sql.chains import database, trial


def main(chains: int) -> bool:
    total = Counter[str]()
    with database() as db:
        for seed in range(chains):
            counts, wrong, needless = trial(db, seed)
            total.update(counts, wrongly_clear=len(wrong), needlessly_assumed=len(needless))
            for fault in (*wrong, *needless.items()):
                print(f"seed {seed}: {fault}")
    print(f"{chains:,} chains:", ", ".join(f"{n:,} {name}" for name, n in total.items()))
    return bool(total["wrongly_clear"])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
