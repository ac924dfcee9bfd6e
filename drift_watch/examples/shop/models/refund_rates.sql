select day, avg((status = 'refunded')::int) as refund_rate
from stg_orders
group by day
