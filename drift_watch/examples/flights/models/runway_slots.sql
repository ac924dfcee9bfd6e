select origin, hour, count(*) as scheduled
from flights
group by origin, hour
