# The columns of the tables that the manual tells users to query.
metric_history: &metric_history # in the store
  [deployment, table_name, day, column_name, metric, value, complete, written_at]
quality.metric_history: *metric_history
drift_watch_quarantine.violations:
  [batch_table, column_name, rule_name, message, sample_rows, row_count]

# The values of metric_history.metric.
metrics: [rows, duplicate_share, null_share, distinct, mean, median, std, min, max, mean_length]
