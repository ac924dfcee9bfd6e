select
    day,
    origin,
    count(*) - count(dep_delay) as cancelled,
    avg(arr_delay) as mean_arrival_delay
from stg_flights
group by day, origin
