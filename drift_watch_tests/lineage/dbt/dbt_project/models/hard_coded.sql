select count(distinct channel) as channels from raw.orders
