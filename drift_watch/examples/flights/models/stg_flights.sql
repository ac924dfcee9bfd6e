select
    make_date(year, month, day) as day,
    carrier,
    origin,
    dest,
    distance,
    dep_delay,
    arr_delay
from flights
