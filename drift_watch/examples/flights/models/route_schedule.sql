select day, origin, dest, count(*) as flights, sum(distance) as miles
from stg_flights
group by all
