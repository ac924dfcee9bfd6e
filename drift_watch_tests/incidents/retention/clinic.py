"""A table in which each person has three rows a day, and a report that filters on one of them.

`release_1.sql` is the store that release 1 left after `Clinic.story`, with no setting of its own.
"""

import re

import dagster as dg

from drift_watch_tests.small_shop import DAILY, Deployment, day

REPORT = """select day, email as contact, round(sum(amount) / 100, 2) as euros from visits
where email <> 'person0@clinic.example'
  and ward in ('north', 'south')
group by all"""
PERSONAL = re.compile(
    r"(?i)person\d+@|Jane Doe[a-z]|7700 9001\d\d|411111111111\d{4}|4,111,111|1950-03-17|1972-02-10"
)


def visits_sql(when, **changed):
    columns = {
        "day": f"date '{when}'",
        "email": "'person' || i || '@clinic.example'",
        "full_name": "'Jane Doe' || chr(97 + i::int)",
        "phone": "'+44 7700 9001' || lpad(i::text, 2, '0')",
        "card_number": "4111111111110000 + i * 7",
        "date_of_birth": "date '1950-03-17' + (i * 800)::int",
        "ward": "if(i < 4, 'north', 'south')",
        "source": "'desk' || i % 2",
        "amount": "1000.0::double + n",
    } | changed
    listed = ", ".join(f"{value} as {name}" for name, value in columns.items())
    return f"select {listed} from range(11) a(i), range(3) b(n)"


class Clinic(Deployment):
    def __init__(self, folder):
        super().__init__(folder)
        self.changed = {}
        history = " union all ".join(visits_sql(day(n)) for n in range(-12, 0))
        self.sql(f"create table visits as {history}; create table report as {REPORT}")

    def start(self, **settings):
        @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
        def visits(context) -> None:
            self.sql(f"insert into visits {visits_sql(context.partition_key, **self.changed)}")

        metadata = {"partition_expr": "day", "drift_watch/sql": REPORT}

        @dg.asset(partitions_def=DAILY, deps=[visits], metadata=metadata)
        def report(context) -> None:
            self.sql(f"insert into report from ({REPORT}) where day = '{context.partition_key}'")

        alerts = {"shadow": True, "routes": [{"email": "platform@example.com"}]}
        given = {"watch": "visits", "reports": ["report"], "alerts": alerts} | settings
        self.wrap(dg.Definitions([visits, report]), **given).settle()
        return self

    def load(self, number, **changed):
        self.changed = changed
        self.build("visits", "report", partition=day(number))
        self.settle()

    def story(self):
        email, ward = "upper('person' || i || '@clinic.example')", "if(i < 4, 'North', 'south')"
        self.load(0, email=email, ward=ward, card_number="4111111111110000 + i * 7 + 1e15::bigint")

    def stored(self):
        """Every byte of the store's files, in use or not."""
        return b"".join(f.read_bytes() for f in self.folder.glob("store.db*")).decode("latin-1")

    def logged(self):
        runs = self.instance.get_runs()
        return "".join(
            dg.serialize_value(e) for r in runs for e in self.instance.all_logs(r.run_id)
        )
