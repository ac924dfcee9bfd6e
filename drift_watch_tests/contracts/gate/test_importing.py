import subprocess
import sys

PROGRAM = """
from drift_watch.contracts.gate.validation import audit

audit._rule_out_unusable_spark_connect()
try:
    import pyspark.sql.connect.session
except ImportError:
    print("left out")
"""


def test_a_pyspark_that_exits_when_it_is_imported_does_not_end_the_process(tmp_path):
    (tmp_path / "pyspark/sql").mkdir(parents=True)
    (tmp_path / "pyspark/__init__.py").touch()
    exits = "import sys; print('Skipping doctests', file=sys.stderr); sys.exit(0)"
    (tmp_path / "pyspark/sql/connect.py").write_text(exits)

    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("left out\n", "")
