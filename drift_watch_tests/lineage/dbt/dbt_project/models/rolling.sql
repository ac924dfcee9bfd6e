select day,
    sum(revenue) over (order by day range between interval 6 days preceding and current row) as week
from {{ ref('revenue') }}
