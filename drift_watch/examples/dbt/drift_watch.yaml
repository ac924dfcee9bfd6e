# The connection, the time columns and the dashboards come from dbt.
watch: [orders_raw, orders_curated]
platform_owner: team:data-platform
store: sqlite:///store.db

tables:
  orders_raw:
    due_hours: 8760  # the example's shop has stopped selling; leave these out of yours
  orders_curated:
    due_hours: 8760
  fraud_features:
    time_column: day
  revenue_monthly:
    period: month

reports: [revenue_daily, revenue_monthly]

patterns:
  - {name: Spring sale, from: 2026-03-13, direction: up, percent: [60, 140]}
