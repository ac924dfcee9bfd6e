# By path, where * is a name that the user chooses. Defaults are not pinned.
keys:
  .:
    [watch, database, warehouse, location, dependants, sql_folder, dialect, platform_owner, tables,
     reports, sensitivity, country, patterns, thresholds, deciders, rerun_checks, look_upstream,
     impact_seconds, alerts, notice_days, commitments, metric_history, alert_budget,
     quality_schedule, history_days, keep_days, schedule, store, deployment, dagster_url]
  .warehouse: [resource, url_variable, timeout_seconds, concurrency, tag]
  .dependants.*: [reads, owner, report]
  .tables.*:
    [table, path, time_column, period, timezone, reread_periods, late_hours, sensitivity, country,
     mute, due_hours, hold, contract, checks, unstable_columns, uses, columns]
  .tables.*.checks: [metric, column, warn, block]
  .tables.*.columns.*: [meaning, sensitive, sensitivity, mute]
  .reports.*: [owner, live]
  .patterns:
    [name, from, to, weekdays, month_days, holidays, column, metric, direction, percent, tables]
  .thresholds: [evidence, conflict, another_round, person]
  .thresholds.evidence: [high, low]
  .thresholds.conflict: [high, low]
  .thresholds.another_round: [high, low]
  .thresholds.person: [high, low]
  .deciders:
    [ordinary, strong, rules_first, scope, evidence, conflict, another_round, person, read_code,
     send_values, timeout_seconds, retries, max_calls, concurrency]
  .deciders.scope: [ordinary, strong, rules_first]
  .deciders.evidence: [ordinary, strong, rules_first]
  .deciders.conflict: [ordinary, strong, rules_first]
  .deciders.another_round: [ordinary, strong, rules_first]
  .deciders.person: [ordinary, strong, rules_first]
  .alerts: [routes, shadow, digest_hour, timezone, remind_hours, sender]
  .alerts.routes: [owners, severity, slack_variable, email, webhook_variable, routing_key_variable]
  .commitments: [table, indicator, target, window, deadline, days_after, timezone]
  .metric_history: [keep_days, copy_to_warehouse]

required:
  .dependants.*: [reads]
  .tables.*.checks: [metric, warn]
  .patterns: [name, direction, percent]
  .thresholds.evidence: [high, low]
  .thresholds.conflict: [high, low]
  .thresholds.another_round: [high, low]
  .thresholds.person: [high, low]
  .commitments: [table, indicator, target]

values:
  .dialect: [duckdb, postgres, snowflake, bigquery, databricks, redshift]
  .tables.*.period: [hour, day, week, month]
  .tables.*.sensitivity: [low, normal, high]
  .tables.*.mute: [volume, schema, nulls, values, format, level, time]
  .tables.*.checks.metric:
    [rows, duplicate_share, null_share, distinct, mean, median, std, min, max, mean_length]
  .tables.*.columns.*.sensitivity: [low, normal, high]
  .tables.*.columns.*.mute: [volume, schema, nulls, values, format, level, time]
  .sensitivity: [low, normal, high]
  .patterns.metric: [rows, mean, null_share]
  .patterns.direction: [up, down]
  .alerts.routes.severity: [high, low]
  .commitments.indicator: [operational, quality]

# The short and long forms that the manual shows.
examples:
  short forms:
    database: warehouse.duckdb
    watch: orders
    reports: [revenue]
    tables:
      orders: {columns: [currency], mute: true, unstable_columns: loaded_at}
    patterns:
      - {name: Summer, tables: orders, from: 06-01, to: 08-31, direction: down, percent: [10, 40]}
      - {name: Holidays, holidays: true, direction: down, percent: [50, 100]}
    country: GB-SCT
    dependants: {export: {reads: orders, report: false}}
    alerts: {routes: [{owners: finance, severity: low, email: finance@example.com}]}
    commitments: [{table: revenue, indicator: operational, deadline: +2h, target: 95%}]
  long forms:
    warehouse: {url_variable: WAREHOUSE_URL}
    watch: ["group:raw", orders]
    reports: {revenue: {owner: "team:finance", live: true}}
    tables:
      orders:
        mute: [volume]
        columns: {currency: {meaning: ISO 4217 code., sensitive: false}, amount: null}
        checks: [{metric: rows, warn: 2.5, block: 3}, {column: amount, metric: mean, warn: 4}]
      features: {uses: {orders: [amount]}}
    patterns:
      - {name: Sale, tables: [orders], from: 2026-11-27, direction: up, percent: [100, 300]}
      - {name: Month end, month_days: [-1], weekdays: [fri], direction: up, percent: [40, 90]}
      - {name: Christmas, holidays: [Christmas Day], direction: down, percent: [50, 100]}
    country: US
    thresholds: {evidence: {high: 0.9}}
    deciders: {ordinary: "system-one:my-model", conflict: {rules_first: false}, scope: {strong: rules}}
    dependants: {ledger: {reads: {orders: [amount]}, owner: "team:accounts"}}
    alerts:
      routes:
        - {owners: [finance], severity: [high, low], email: [finance@example.com]}
        - {webhook_variable: PAGER_URL, routing_key_variable: PAGER_KEY}
        - {slack_variable: SLACK_URL}
    commitments: [{table: revenue, indicator: operational, deadline: "06:00", target: 29}]
  a location that watches nothing: {location: fraud, watch: []}
