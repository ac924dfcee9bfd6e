select
    cast(date_trunc('week', s.day) as date) as week,
    avg(s.late_share) as late_share,
    avg(r.refund_rate) as refund_rate,
    avg(t.tickets) as tickets_a_day
from shipping_times as s
join refund_rates as r using (day)
left join support_load as t using (day)
group by week
