# What can be imported from drift_watch. `positional` parameters may also be given by name.
callables:
  with_drift_watch: {positional: [defs, config], required: [defs, config]}
  save_dbt_run: {positional: [context, events], required: [context, events]}
  gated_asset:
    positional: [contract]
    keywords: [suite, append]
    required: [contract]
  assert_keeps_contract:
    positional: [sample, contract]
    keywords: [base]
    required: [sample, contract]
  reconciliation_check: {positional: [old, new], keywords: [key], required: [old, new, key]}
  Staging: {positional: [schema, name, contract_version], required: [schema, name]}
classes: [DriftWatchConfig, DriftWatchError]
staging_attributes: [schema, name, table, contract_version]

scripts: [drift-watch]
extras: [dbt, models, postgres, snowflake, spark, flights]

# For `python -m`, and for the `dagster dev -m` that the demo prints.
modules:
  - drift_watch.examples.legacy.__main__
  - drift_watch.examples.shop.definitions
  - drift_watch.examples.shop_gate.definitions
  - drift_watch.examples.flights.definitions
  - drift_watch.examples.dbt.definitions
