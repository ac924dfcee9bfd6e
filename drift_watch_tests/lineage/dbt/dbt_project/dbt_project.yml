name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
vars:
  by_status: true
models:
  shop:
    +materialized: table
