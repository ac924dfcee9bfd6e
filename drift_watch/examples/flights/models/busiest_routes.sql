select origin, dest, sum(flights) as flights
from route_schedule
group by origin, dest
order by flights desc, origin, dest
limit 20
