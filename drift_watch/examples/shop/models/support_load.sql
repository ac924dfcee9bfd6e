select
    cast(opened_at as date) as day,
    count(*) as tickets,
    median(minutes_to_reply) as median_minutes
from support_tickets
group by day
