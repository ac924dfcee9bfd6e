# What is added to the definitions in test_dagster.py. History, alert policies, selections and run
# config in a user's Dagster refer to these names. The manual documents no tag of a run or a job.
assets:
  - drift_watch/orders_profile
  - drift_watch/orders/currency
  - drift_watch/commitments
  - drift_watch/corrections
  - drift_watch/metric_history
  - drift_watch/backtest
  - drift_watch/coverage
  - drift_watch/rollouts
group: drift_watch

checks:
  orders: [drift_watch_drift, drift_watch_judged, drift_watch_contract]
  orders_v2: [drift_watch_reconciled]
  drift_watch/orders_profile: [drift_watch_meaning]
  drift_watch/orders/currency: [drift_watch_meaning]
  revenue: [drift_watch_exposure, drift_watch_operational, drift_watch_quality]

sensors: [drift_watch, drift_watch_own_checks, drift_watch_rebuilds, drift_watch_alerts]
schedules: [drift_watch_sources, drift_watch_daily_quality]

# Each job, with its ops.
jobs:
  __ASSET_JOB: [drift_watch_badges, drift_watch_judge_orders]
  drift_watch_profile: [profile]
  drift_watch_triage:
    [scope, round_1_evidence, round_1_another_round, further_rounds, conflict, person_decides,
     record_incidents]
  drift_watch_recheck: [compare_with_history]
  drift_watch_publication: [person_decides]
  drift_watch_review: [answer]
  drift_watch_repair: [repair]
  drift_watch_restate: [restate]
  drift_watch_quality: [commitments, corrections, metric_history, backtest, coverage, rollouts]

# The fields under ops.OP.config, each with a value of its type.
run_config:
  drift_watch_profile:
    op: profile
    optional: {tables: [orders]}
  drift_watch_triage:
    op: scope
    optional: {table: orders, before: "2026-01-10", after: "2026-03-14"}
  drift_watch_review:
    op: answer
    required: {incident: 1, answer: defect, name: On call}
    optional: {report: revenue, reason: Why, more_incidents: [2], until: "2099-03-20", owner: finance}
  drift_watch_repair:
    op: repair
    required: {incident: 1, column: currency, expression: upper(currency)}
  drift_watch_restate:
    op: restate
    required: {incident: 1}
    optional: {name: On call, dry_run: true, accept: true}
