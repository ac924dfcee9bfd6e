select
    o.order_id,
    o.day,
    o.customer_id,
    o.status,
    round(o.amount_cents * r.usd_per_unit / 100, 2) as amount_usd
from stg_orders as o
join exchange_rates as r on r.currency = o.currency and r.day = o.day
