select o.day, c.tier, count(*) as orders
from stg_orders as o
join customers as c using (customer_id)
group by all
