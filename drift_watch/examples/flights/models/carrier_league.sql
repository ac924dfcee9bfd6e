select carrier, count(*) as late_flights, rank() over (order by count(*)) as place
from late_departures
group by carrier
