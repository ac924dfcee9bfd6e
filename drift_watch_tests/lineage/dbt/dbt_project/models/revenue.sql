select day, sum(amount * rate) as revenue
from {{ ref('paid') }} as paid
join {{ ref('rates') }} as rates on rates.currency = paid.code
group by day
