"""A made-up query log. It gives times, accounts and SQL, and leaves the rest to be found."""

import csv
import json
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from pathlib import Path
from random import Random

Timetable = Callable[[date, Random], list[time]]
_DAYS = 400


class Client:
    def __init__(self, name: str, timetable: Timetable, *queries: str) -> None:
        """`name` is the account, or ACCOUNT/TASK if it shares one."""
        self.name, self.timetable, self.queries = name, timetable, queries


def _at(hour: int, on: Callable[[date], bool] = lambda _day: True) -> Timetable:
    return lambda day, random: [time(hour, 0, random.randrange(60))] * on(day)


def _in_office_hours(share_of_days: float, most: int) -> Timetable:
    def times(day: date, random: Random) -> list[time]:
        is_in = day.weekday() < 5 and random.random() < share_of_days
        visits = range(random.randint(1, most) * is_in)
        return [time(random.randrange(8, 18), random.randrange(60)) for _ in visits]

    return times


def _clients(audit: date, study: date) -> list[Client]:
    often, table = _in_office_hours(1, 6), "orders_legacy"

    def in_one_week(day: date, random: Random) -> list[time]:
        return _in_office_hours(1, 1)(day, random) if 0 <= (day - study).days < 7 else []

    return [
        Client(
            "svc_batch/revenue",
            _at(3),
            "insert into revenue select created_at::date, sum(amount_cents::bigint)"
            " from net_orders where created_at >= '{day}' group by 1",
        ),
        Client(
            "svc_batch/refunds",
            _at(4),
            f"select order_id, amount_cents from {table} where status = 'canceled'",
        ),
        Client("svc_batch/picking", _at(5), "select order_id, warehouse from open_orders"),
        Client(
            "svc_batch/tax_return",
            _at(6, lambda day: day.day == 1),
            f"select region, sum(tax_cents) from {table} group by region",
        ),
        Client(
            "crm_sync",
            _at(1),
            f"select customer_id, customer_email, fax_number from {table}"
            " where updated_at >= '{day}'",
        ),
        Client(
            "churn_features",
            _at(2, lambda day: day.weekday() == 0),
            f"select customer_id, count(*) from {table}"
            " where lower(status) in ('canceled', 'cancelled') group by 1",
        ),
        Client(
            "carrier_billing",
            _at(7, lambda day: day.weekday() == 4),
            f"select o.carrier, sum(o.weight_grams * r.price) from {table} o"
            " join carrier_rates r using (carrier) group by 1",
        ),
        Client("search_index", _at(0), f"select order_id, coupon, channel from {table}"),
        Client(
            "audit_export",
            _at(2, lambda day: day == audit),
            f"copy (select * from {table} where status <> 'canceled') to 'audit.csv'",
        ),
        Client(
            "bi/sales",
            often,
            f"select channel, count(*) from {table} where status <> 'canceled' group by 1",
        ),
        Client("bi/regions", often, f"select region, sum(items) from {table} group by 1"),
        Client("bi/payments", often, f"select payment_method, count(*) from {table} group by 1"),
        Client(
            "analyst_1",
            in_one_week,
            f"select coupon, count(*) from {table} where status = 'canceled' group by 1",
            f"select avg(discount_cents) from {table} where coupon is not null",
            f"select is_gift, avg(items) from {table} group by 1",
        ),
        Client(
            "analyst_2",
            in_one_week,
            f"select order_id from {table} where amount_cents > '9000'",
            f"select max(shipping_cents), currency from {table} group by currency",
        ),
        # None of these reads the table.
        Client("loader", _at(0), f"insert into {table} select * from 'export-{{day}}.csv'"),
        Client("forecast", _at(8), f"select * from targets -- once from {table}"),
        Client("monitor", _at(9), f"select rows from load_log where name = '{table}'"),
        Client("sandbox", often, f"with {table} as (select 1 as status) select * from {table}"),
        Client("analyst_3", in_one_week, "selct * form targets where"),
    ]


def write_log(file: Path, began: date, until: date, moves: Mapping[str, date]) -> None:
    """Write the log as CSV. The rollout `began` on that day; `moves` says who moves when."""
    with file.open("w", newline="", encoding="utf-8") as out:
        writer = csv.writer(out)
        writer.writerow(("start_time", "user_name", "query_tag", "query_text"))
        writer.writerows(sorted(_queries(began, until, moves)))


def _queries(
    began: date, until: date, moves: Mapping[str, date]
) -> Iterator[tuple[datetime, str, str, str]]:
    first = began - timedelta(_DAYS)
    for client in _clients(audit=began - timedelta(340), study=began - timedelta(20)):
        user, _, task = client.name.partition("/")
        random, move, asked = Random(client.name), moves.get(client.name, date.max), 0
        for day in (first + timedelta(n) for n in range((until - first).days + 1)):
            tried_out = [time(0)] * (day == move)
            for at in client.timetable(day, random) or tried_out:
                text = client.queries[(asked := asked + 1) % len(client.queries)].format(day=day)
                for old in ("orders_legacy", "net_orders", "open_orders") * (day >= move):
                    text = text.replace(old, "orders_v2")
                tag = json.dumps({"task": task, "run": random.getrandbits(32)})
                yield datetime.combine(day, at), user, tag if task else "", text
