select day, carrier, origin, dep_delay
from stg_flights
where dep_delay > 15
