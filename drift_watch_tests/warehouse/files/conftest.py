import pytest

from drift_watch.warehouse.files.options import ReadOptions
from drift_watch.warehouse.files.reader import open_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="orders.csv", notices=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        notify = (notices if notices is not None else []).append
        with open_table(str(tmp_path / name), ReadOptions(notify=notify, **options)) as table:
            selected = ", ".join(c.sql + "::timestamp" * c.has_offset for c in table.columns)
            rows = table.connection.execute(f"select {selected} from {table.sql}").fetchall()
            return [dict(zip((c.name for c in table.columns), row, strict=True)) for row in rows]

    return read
