# X stands for a flag's value, and ... for what may be repeated. Arguments are in their order.
drift-watch:
  flags: [--version]
drift-watch demo:
  flags: [--example X, --dir X, --json]
  choices:
    --example X: [shop, shop-gate, flights, dbt]
drift-watch init:
  flags: [--definitions X, --force, --json]
drift-watch doctor:
  flags: [--definitions X, --json]
drift-watch scan:
  arguments: [FILE]
  flags:
    [--partition-by X, --period X, --timezone X, --country X, --since X, --until X, --late-hours X,
     --sensitivity X, --mute X..., --sensitive X..., --suggest-patterns, --meanings X,
     --fail-on-drift, --table X, --dates X, --decimal X, --encoding X, --text X..., --null X...,
     --json]
  required: [FILE, --partition-by X]
  choices:
    --period X: [hour, day, week, month]
    --sensitivity X: [low, normal, high]
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch profile:
  arguments: [FILE]
  flags:
    [--sensitive X..., --table X, --dates X, --decimal X, --encoding X, --text X..., --null X...,
     --json]
  required: [FILE]
  choices:
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch compare:
  arguments: [BEFORE, AFTER]
  flags:
    [--sensitivity X, --mute X..., --sensitive X..., --meanings X, --fail-on-drift, --table X,
     --dates X, --decimal X, --encoding X, --text X..., --null X..., --json]
  required: [BEFORE, AFTER]
  choices:
    --sensitivity X: [low, normal, high]
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch exposure:
  arguments: [COLUMNS...]
  flags:
    [--definitions X, --manifest X, --catalog X, --sql X, --schema X, --dialect X, --all,
     --moved X X, --json]
drift-watch impact:
  arguments: [COLUMN]
  flags: [--repair X, --sql X, --database X, --incident X, --seconds X, --config X, --json]
  required: [COLUMN, --repair X]
drift-watch explain:
  arguments: [ASSET, PARTITION]
  flags: [--definitions X, --config X, --json]
  required: [ASSET, PARTITION]
drift-watch review:
  arguments: [IDS, ANSWER]
  flags: [--name X, --reason X, --report X..., --table X, --severity X, --config X, --json]
  required: [IDS, ANSWER, --name X, --reason X]
  choices:
    ANSWER: [defect, not-defect, one-off, restate, no-restate]
    --severity X: [high, low]
drift-watch restate:
  arguments: [INCIDENT_ID]
  flags: [--name X, --dry-run, --accept, --config X, --json]
  required: [INCIDENT_ID]
drift-watch alerts:
  flags: [--incident X, --test, --config X, --json]
drift-watch consumers:
  arguments: [TABLE]
  flags: [--query-log X..., --schema X, --dialect X, --as-of X, --days X, --json]
  required: [TABLE, --query-log X..., --schema X]
drift-watch commitments:
  flags: [--as-of X, --fail-on-miss, --definitions X, --config X, --json]
drift-watch backtest:
  flags:
    [--history X, --annotations X, --k X, --days X, --budget X, --table X, --metric X, --column X,
     --detector, --chart X, --dates X, --decimal X, --config X, --json]
  choices:
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch annotate:
  arguments: [TABLE, DAYS, KIND]
  flags: [--note X, --column X..., --file X, --remove X, --config X, --json]
  choices:
    KIND: [expected, incident]
drift-watch coverage:
  flags: [--incident X, --ignore X..., --all, --definitions X, --config X, --json]
  choices:
    --ignore X...: [drift-watch, dagster, dbt, contract]
drift-watch dry-run:
  arguments: [TABLES...]
  flags: [--period X, --definitions X, --json]
drift-watch prune:
  flags: [--older-than X, --location X, --config X, --json]
drift-watch schema:
  flags: [--json]
drift-watch incidents:
  flags: [--all, --config X, --json]
drift-watch incidents show:
  arguments: [INCIDENT_ID, FILE]
  flags: [--html, --config X, --json]
  required: [INCIDENT_ID]
drift-watch incidents acknowledge:
  arguments: [IDS]
  flags: [--name X, --owner X, --config X, --json]
  required: [IDS, --name X]
drift-watch incidents snooze:
  arguments: [IDS]
  flags: [--name X, --until X, --config X, --json]
  required: [IDS, --name X, --until X]
drift-watch incidents release:
  arguments: [IDS]
  flags: [--name X, --config X, --json]
  required: [IDS, --name X]
drift-watch audit show:
  arguments: [IDS]
  flags: [--sent, --jsonl, --config X, --json]
  required: [IDS]
drift-watch audit replay:
  arguments: [IDS]
  flags: [--thresholds X, --config X, --json]
  required: [IDS]
drift-watch contract diff:
  arguments: [OLD, NEW]
  flags: [--notice-days X, --definitions X, --json]
  required: [OLD, NEW]
drift-watch contract check:
  arguments: [CONTRACT]
  flags: [--sample X, --base X, --notice-days X, --json]
  required: [CONTRACT, --sample X]
drift-watch contract notices:
  flags: [--definitions X, --json]
drift-watch contract gate:
  arguments: [CONTRACT, FILE]
  flags:
    [--suite X, --as-of X, --sensitive X..., --table X, --dates X, --decimal X, --encoding X,
     --null X..., --json]
  required: [CONTRACT, FILE]
  choices:
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch contract infer:
  arguments: [FILE]
  flags:
    [--sensitive X..., --table X, --dates X, --decimal X, --encoding X, --text X..., --null X...,
     --json]
  required: [FILE]
  choices:
    --dates X: [day-first, month-first]
    --decimal X: [point, comma]
drift-watch quarantine:
  flags: [--all, --config X, --json]
drift-watch quarantine show:
  arguments: [NUMBER]
  flags: [--config X, --json]
  required: [NUMBER]
drift-watch quarantine retry:
  arguments: [NUMBER]
  flags: [--name X, --reason X, --definitions X, --json]
  required: [NUMBER, --name X, --reason X]
drift-watch quarantine release:
  arguments: [NUMBER]
  flags: [--name X, --reason X, --definitions X, --json]
  required: [NUMBER, --name X, --reason X]
drift-watch quarantine discard:
  arguments: [NUMBER]
  flags: [--name X, --reason X, --definitions X, --json]
  required: [NUMBER, --name X, --reason X]
drift-watch rollout status:
  arguments: [TABLE]
  flags: [--config X, --json]
drift-watch rollout describe:
  arguments: [TABLE]
  flags: [--owner X, --out X, --definitions X, --json]
  required: [TABLE, --owner X]
drift-watch rollout inventory:
  arguments: [TABLE]
  flags: [--query-log X..., --schema X, --dialect X, --days X, --config X, --json]
  required: [TABLE, --query-log X...]
drift-watch rollout consumer:
  arguments: [TABLE, PATTERNS...]
  flags: [--owner X, --contact X, --move-by X, --gone X, --config X, --json]
  required: [TABLE, PATTERNS...]
drift-watch rollout enforce:
  arguments: [TABLE]
  flags: [--last X, --bad X..., --warn, --definitions X, --json]
  required: [TABLE]
drift-watch rollout plan:
  arguments: [TABLE, CONTRACT]
  flags: [--definitions X, --json]
  required: [TABLE, CONTRACT]
drift-watch rollout announce:
  arguments: [TABLE]
  flags: [--to X, --definitions X, --json]
  required: [TABLE, --to X]
drift-watch rollout notices:
  arguments: [TABLE]
  flags: [--out X, --config X, --json]
  required: [TABLE]
drift-watch rollout retire:
  arguments: [TABLE]
  flags: [--name X, --config X, --json]
  required: [TABLE, --name X]
drift-watch corrections:
  flags: [--table X, --config X, --json]
drift-watch corrections add:
  arguments: [ASSET, PARTITION]
  flags: [--name X, --reason X, --definitions X, --config X, --json]
  required: [ASSET, PARTITION, --name X, --reason X]
