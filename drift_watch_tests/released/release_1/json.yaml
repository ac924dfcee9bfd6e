# What release 1 printed in each test of test_json_*.py, by command: the keys of the objects at each
# path, and the values of enumerations. `.` is the document, `[]` each item of a list, and `*` a name
# from the user's data. A record that several commands print is pinned in depth for one or two.

data files:
  profile:
    keys:
      .: [version, rows, duplicates, sample, columns]
      .columns.*:
        [kind, type, nulls, distinct, nans, infinities, min, max, mean_time, hours, sensitive,
         sample, mean_length, values, shapes, mean, std, geometric_mean, quantiles, magnitudes]
    values:
      .columns.*.kind: [time, text, number, boolean, other]
  scan:
    keys:
      .: [partitions, rows_without_time, stale, meaning_not_checked, patterns]
      '.partitions[]': [partition, status, rows, complete, findings, continuing, conflicts]
      '.partitions[].findings[]': &finding
        [column, metric, unit, observed, expected, low, high, kind, size, sentence, cause, value,
         creep_from, check, blocks, gravity]
      '.partitions[].conflicts[]': [kind, claim, figure, column, proved]
      '.stale[]': [kind, claim, figure, column]
      '.patterns[]': [name, from, to, direction, percent]
    values:
      '.partitions[].status': [learning, steady, drift]
      '.partitions[].findings[].metric': [rows, clock, new_values, mean, null_share, format]
      '.partitions[].findings[].kind': [volume, time, values, level, nulls, format]
      '.partitions[].findings[].gravity': [major]
      '.partitions[].conflicts[].kind': [upper_case]
      '.stale[].kind': [at_least]
  compare:
    keys:
      .: [findings, conflicts, stale, meaning_not_checked]
      '.findings[]': *finding
      '.conflicts[]': [kind, claim, figure, column, proved]
      '.stale[]': [kind, claim, figure, column]
    values:
      '.findings[].metric': [schema, rows, clock, new_values, mean, null_share, format]
      '.findings[].kind': [schema, volume, time, values, level, nulls, format]
      '.findings[].gravity': [severe, major]
      '.conflicts[].kind': [upper_case]
      '.stale[].kind': [at_least]

metrics:
  scan:
    values:
      '.partitions[].findings[].metric':
        [not_finite_share, new_values, negative_share, zero_share, typical_size, gone_values,
         value_mix, rows, duplicate_share]
      '.partitions[].findings[].gravity': [major, minor]

a dbt manifest:
  exposure:
    keys:
      .: [columns, unreadable]
      .columns.*: [affected, reports, models]
      .columns.*.models.*: [verdict, evidence, through, reason, after_effects]
      '.columns.*.models.*.evidence[]': [file, line, text, use, compiled, source]
    values:
      .columns.*.models.*.verdict: [carries, exposed, clear]
      '.columns.*.models.*.evidence[].use': [select, declared]
      '.columns.*.models.*.evidence[].source': ['models/staged.sql:1']

SQL files:
  impact:
    keys:
      .: [models, clear]
      .models.*: [changed, rows, measures, not_measured]
      .models.*.rows: [now, repaired]
      .models.*.measures.*: [now, repaired]
  exposure:
    keys:
      .: [columns, unreadable]
      .columns.*: [affected, reports, models]
      .columns.*.models.*: [verdict, evidence, through, reason, after_effects]
      '.columns.*.models.*.evidence[]': [file, line, text, use]
    values:
      .columns.*.models.*.verdict: [clear, carries, exposed, assumed]
      '.columns.*.models.*.evidence[].use': [select, group, join, filter, aggregate]

contracts:
  contract diff:
    keys:
      .: [change, required_version, reasons, passed, notice]
      .notice: [contract, from, to, starts, days, may_ship]
    values:
      .change: [none, patch, additive, breaking]
  contract check:
    keys:
      .: [required_version, change, reasons, passed, notice, violations, not_enforced]
      .notice: [contract, from, to, starts, days, may_ship]
      '.violations[]': [column, rule, rows, blocks, message, values]
      '.not_enforced[]': [column, rule, reason]
    values:
      .change: [breaking]
      '.violations[].rule': [range]
  contract gate:
    keys:
      .: [passed, rows, violations, not_enforced]
      '.violations[]': [column, rule, rows, blocks, message, values, samples]
      '.not_enforced[]': [column, rule, reason]
    values:
      '.violations[].rule':
        [undeclared, row_count, freshness, required, unique, type, range, multiple_of, length,
         pattern, allowed_values, missing_values]
  contract infer:
    keys:
      .: [apiVersion, kind, id, version, status, schema]
      '.schema[]': [name, properties]
      '.schema[].properties[]': [name, logicalType]

histories and logs:
  backtest:
    keys:
      .: [plain, annotated, recommended_k, blocking_k, from, to, budget, scored, spare_days, config]
      '.plain[]': [k, alerts, caught, incidents, 'false', days]
      '.annotated[]': [k, alerts, caught, incidents, 'false', days]
  consumers:
    keys:
      .: [table, from, to, consumers, writers, unparsed, unparsed_queries, warnings]
      '.consumers[]':
        [name, kind, columns, views, reads, days, longest_gap, first_read, last_read, filters]
      '.unparsed_queries[]': [reader, text, times, last, names_table]
    values:
      '.consumers[].kind': [job, notebook, dashboard]
  schema:
    keys:
      .: [$schema, properties, type]

incidents:
  incidents:
    keys:
      .: [incidents, not_checked, untraced, held]
      '.incidents[]': &incident
        [id, table, partition, partitions, columns, state, severity, withdrawn, merged_into,
         findings, rounds, verdicts, evidence, locations, not_checked, false_quotes, conflicts,
         claims, rechecked, rechecks, published, owed, reviews, handlings, holding, cause, impact,
         restatement, decisions]
    values:
      '.incidents[].state': [settled, waiting]
      '.incidents[].severity': [high]
  incidents show:
    keys:
      .: *incident
      '.findings[]':
        [table, partition, column, metric, unit, observed, expected, low, high, kind, size,
         sentence, cause, value, creep_from, check, blocks]
      '.evidence.*[]': [file, line, text, use]
      .claims.*: [breaches, stale, unchecked]
      '.rechecks[]': [asset, partition, comparison, checks]
      '.rechecks[].comparison': [result, detail, may_be_retried]
      '.rechecks[].checks.*': [result, detail, may_be_retried]
      '.reviews[]': [reply, asset, name, reason, at]
      .cause: [steps, code_changes, steady_inputs, not_checked]
      '.cause.steps[]': [asset, partition, change, usual, unknown, arrival, late, joins]
      .impact: [models, repairs, unrepaired]
      .impact.models.*: [changed, rows, measures, partitions]
      .impact.models.*.rows: [now, repaired]
      .impact.models.*.measures.*: [now, repaired]
      .impact.models.*.partitions.*: [changed, rows, measures]
      .impact.models.*.partitions.*.rows: [now, repaired]
      .impact.models.*.partitions.*.measures.*: [now, repaired]
      .restatement: [state, problem, obstacles, plan, verified]
      '.restatement.verified[]': [asset, partition, result, detail, may_be_retried]
      '.decisions[]': &decision
        [decision, subject, round, tier, decider, answer, reason, thresholds, action, assumed, call,
         at]
      '.decisions[].thresholds': [high, low]
      '.decisions[].call': [requests, cached, seconds, input_tokens, output_tokens]
      '.owed[]': [owner, report]
      '.handlings[]': [action, name, owner, until, at]
      '.restatement.plan[]': [asset, partition, action, reason, warning]
    values:
      .state: [settled, waiting, confirmed]
      .severity: [high]
      '.findings[].metric': [new_values, mean]
      '.findings[].kind': [values, level]
      .verdicts.*: [clear, carries, exposed]
      '.evidence.*[].use': [select, filter, read, aggregate]
      .conflicts.*: [unresolved, not_checked]
      '.rechecks[].comparison.result': [failed]
      '.rechecks[].checks.*.result': [passed]
      '.reviews[].reply': [defect, restate, no_restate, one_off, not_defect]
      '.cause.steps[].arrival': [on_time]
      .restatement.state: [done]
      '.restatement.verified[].result': [passed]
      '.decisions[].decision': [scope, evidence, another_round, conflict, person]
      '.decisions[].tier': [ordinary, strong]
      '.decisions[].answer': [no_pattern, unexplained]
      '.decisions[].action': [escalate, accept, retry, continue, stop, unresolved, ask]
      '.handlings[].action': [acknowledge, snooze]
      '.restatement.plan[].action': [rebuild, unanswered, declined]
  incidents acknowledge:
    keys:
      .: *incident
      '.handlings[]': [action, name, owner, until, at]
    values:
      .state: [waiting]
      '.handlings[].action': [acknowledge]
  incidents snooze:
    keys:
      .: *incident
      '.handlings[]': [action, name, owner, until, at]
    values:
      .state: [waiting]
      '.handlings[].action': [acknowledge, snooze]
  explain:
    keys:
      .: [origins, steady, not_checked, code_changes]
      '.origins[]': [table, partition, incident, findings, held, path, cause, impact]
      '.origins[].findings[]':
        [column, metric, unit, observed, expected, low, high, kind, size, sentence, cause, value,
         creep_from, check, blocks]
      '.origins[].cause': [steps, code_changes, steady_inputs, not_checked]
      '.origins[].impact': [changed, rows, measures, partitions]
      '.origins[].impact.rows': [now, repaired]
      '.origins[].impact.measures.*': [now, repaired]
      '.origins[].impact.partitions.*': [changed, rows, measures]
      '.origins[].impact.partitions.*.rows': [now, repaired]
      '.origins[].impact.partitions.*.measures.*': [now, repaired]
    values:
      '.origins[].findings[].metric': [mean]
      '.origins[].findings[].kind': [level]
  impact:
    keys:
      .: [incident, requested]
  review:
    keys:
      .:
        [id, table, partition, partitions, columns, state, severity, withdrawn, merged_into,
         findings, rounds, verdicts, evidence, locations, not_checked, false_quotes, conflicts,
         claims, rechecked, rechecks, published, owed, reviews, handlings, holding, cause, impact,
         restatement, decisions, incidents]
      '.reviews[]': [reply, asset, name, reason, at]
      '.incidents[]': *incident
    values:
      .state: [waiting, confirmed, settled]
      '.reviews[].reply': [defect, no_restate, one_off, not_defect]
      '.incidents[].state': [settled]
  restate:
    keys:
      .: [state, problem, obstacles, plan, verified]
      '.plan[]': [asset, partition, action, reason, warning]
      '.verified[]': [asset, partition, result, detail, may_be_retried]
    values:
      '.plan[].action': [rebuild, unanswered, declined]
      .state: [done]
      '.verified[].result': [passed]
  alerts:
    keys:
      .: [messages]
      '.messages[]': [kind, incident, owner, subject, lines, at, state, attempts, error, to]
    values:
      '.messages[].kind': [alert]
      '.messages[].state': [shadow]
  audit show:
    keys:
      .: [records]
      '.records[]':
        [kind, id, incident, table, partition, column, decision, subject, round, tier, decider,
         slice, answer, reason, thresholds, action, assumed, call, at]
      '.records[].thresholds': [high, low]
      '.records[].call': [message, requests, cached, seconds, input_tokens, output_tokens]
      '.records[].call.message': [instructions, question, data]
    values:
      '.records[].kind': [decision]
      '.records[].decision': [scope, evidence, another_round, conflict, person]
      '.records[].tier': [ordinary, strong]
      '.records[].answer': [no_pattern, unexplained]
      '.records[].action': [escalate, accept, retry, continue, stop, unresolved, ask]
  audit replay:
    keys:
      .: [passed, incidents, decisions, difference, changes]
      '.changes[]': [id, incident, decision, subject, answer, action, would_be]
      '.changes[].would_be': [action, assumed]
      .difference: [incident, text]
    values:
      '.changes[].decision': [conflict]
      '.changes[].action': [unresolved]
      '.changes[].would_be.action': [escalate]

quality:
  commitments:
    keys:
      .: [commitments]
      '.commitments[]':
        [table, indicator, target, window, state, kept, counted, attainment, spare_days, days]
      '.commitments[].days[]': [partition, result, reason]
    values:
      '.commitments[].indicator': [quality]
      '.commitments[].state': [met, not_checked]
      '.commitments[].days[].result': [kept, not_counted]
  corrections add:
    keys:
      .: [id, asset, partition, how, published_at, at, incident, name, reason, estimate]
    values:
      .how: [by_hand]
  corrections:
    keys:
      .: [corrections]
      '.corrections[]':
        [id, asset, partition, how, published_at, at, incident, name, reason, estimate]
      '.corrections[].estimate': [changed, rows, measures]
      '.corrections[].estimate.rows': [now, repaired]
      '.corrections[].estimate.measures.*': [now, repaired]
    values:
      '.corrections[].how': [incident, by_hand]
  coverage:
    keys:
      .: [assets, gaps, passed_through, config]
      .assets.*: [freshness, volume, schema, distribution, unclassified]
      '.gaps[]': [asset, dimension, reports]
      '.passed_through[]': [asset, dimension, reports]
    values:
      '.gaps[].dimension': [freshness, volume, schema, distribution]
      '.passed_through[].dimension': [distribution]
  annotate:
    keys:
      .: [annotations]
      '.annotations[]': [id, table, first, last, kind, note, columns, incident, is_automatic]
    values:
      '.annotations[].kind': [expected, incident]
  backtest:
    keys:
      .:
        [plain, annotated, recommended_k, blocking_k, from, to, budget, scored, spare_days, config,
         table, metrics, recommended_sensitivity, blocking_sensitivity]
      '.plain[]': [k, alerts, caught, incidents, 'false', days, sensitivity]
      '.annotated[]': [k, alerts, caught, incidents, 'false', days, sensitivity]
      '.metrics[]': [column, metric, plain, annotated, recommended_k, blocking_k, from, to, budget]
      '.metrics[].plain[]': [k, alerts, caught, incidents, 'false', days]
      '.metrics[].annotated[]': [k, alerts, caught, incidents, 'false', days]
    values:
      '.metrics[].metric':
        [rows, duplicate_share, distinct, max, mean, median, min, null_share, std, mean_length]
  prune:
    keys:
      .: [removed]
      .removed: [profiles, builds, compiled_sql]

a project:
  quarantine show:
    keys:
      .: &batch
        [id, asset, partition, run_id, table, file, state, at, held_at, version, contract, rows,
         violations, acts]
      '.violations[]': [column, rule, rows, blocks, message, values, samples]
    values:
      .state: [held]
      '.violations[].rule': [allowed_values]
  quarantine retry:
    keys:
      .: *batch
      '.acts[]': [verb, name, reason, at]
    values:
      .state: [held]
      '.acts[].verb': [retry]
  quarantine discard:
    keys:
      .: *batch
      '.acts[]': [verb, name, reason, at]
    values:
      .state: [discarded]
      '.acts[].verb': [discard]
  quarantine:
    keys:
      .: [batches]
      '.batches[]': *batch
      '.batches[].violations[]': [column, rule, rows, blocks, message, values, samples]
      '.batches[].acts[]': [verb, name, reason, at]
    values:
      '.batches[].state': [held, published, discarded]
      '.batches[].violations[].rule': [allowed_values]
      '.batches[].acts[].verb': [retry, release, discard]
  quarantine release:
    keys:
      .: *batch
      '.acts[]': [verb, name, reason, at]
    values:
      .state: [published]
      '.acts[].verb': [retry, release]
  doctor:
    keys:
      .: [checks]
      '.checks[]': [subject, result, text, mend]
    values:
      '.checks[].result': [ok, warning, failed]
  dry-run:
    keys:
      .: [queries]
  commitments:
    keys:
      .: [commitments]
      '.commitments[]':
        [table, indicator, target, window, state, kept, counted, attainment, spare_days, days]
      '.commitments[].days[]': [partition, result, reason]
    values:
      '.commitments[].indicator': [operational]
      '.commitments[].state': [missed]
      '.commitments[].days[].result': [missed]
  explain:
    keys:
      .: [origins, steady, not_checked, code_changes]
  contract notices:
    keys:
      .: [notices]
      '.notices[]': [contract, from, to, starts, days, may_ship, reasons, consumers]
      '.notices[].consumers[]': [name, owner, verdict]
    values:
      '.notices[].consumers[].verdict': [exposed]
  init:
    keys:
      .: [written, watched, reports, steps]

a hold:
  incidents:
    keys:
      .: [incidents, not_checked, untraced, held]
      '.held[]': [asset, partition, error]
  incidents release:
    keys:
      .: *incident
      '.handlings[]': [action, name, owner, until, at]
    values:
      .state: [open]
      '.handlings[].action': [acknowledge, release]
      .severity: [low]
  alerts:
    keys:
      .: [messages, routes]
      '.messages[]': [kind, incident, owner, subject, lines, at, state, attempts, error, to]
      '.routes[]': [to, error]
    values:
      '.messages[].kind': [alert, acknowledge, resolve]
      '.messages[].state': [sent]
  webhook:
    keys:
      .: [routing_key, event_action, dedup_key, payload, links]
      .payload: [summary, source, severity, timestamp, custom_details]
      .payload.custom_details: [kind, owner, incidents, text]
      '.links[]': [href, text]
    values:
      .event_action: [trigger, acknowledge, resolve]
      .payload.severity: [critical, info]
      .payload.custom_details.kind: [alert, acknowledge, resolve, test]

a rollout:
  rollout describe:
    keys:
      .: &rollout
        [table, owner, warts, mode, retired_on, events, next, blockers, warnings, move, consumers]
    values:
      .mode: [warn]
      .next: [inventory]
  rollout inventory:
    keys:
      .: [table, from, to, consumers, writers, unparsed, unparsed_queries, warnings]
      '.consumers[]':
        [name, kind, columns, views, reads, days, longest_gap, first_read, last_read, filters]
      '.unparsed_queries[]': [reader, text, times, last, names_table]
    values:
      '.consumers[].kind': [notebook, job, dashboard]
  rollout consumer:
    keys:
      .: [recorded]
  rollout status:
    keys:
      .:
        [table, owner, warts, mode, retired_on, events, next, blockers, warnings, move, consumers,
         rollouts]
      '.events[]': [at, text]
      '.consumers[]':
        [name, kind, columns, views, reads, days, longest_gap, first_read, last_read, filters,
         owner, contact, move_by, state]
      .move: [table, starts, ends]
      '.rollouts[]': *rollout
      '.rollouts[].events[]': [at, text]
      '.rollouts[].move': [table, starts, ends]
      '.rollouts[].consumers[]':
        [name, kind, columns, views, reads, days, longest_gap, first_read, last_read, filters,
         owner, contact, move_by, state]
    values:
      .mode: [warn, block]
      .next: [enforce, retire]
      '.consumers[].kind': [notebook, job, dashboard]
      '.consumers[].state': [reading]
      '.rollouts[].mode': [block]
      '.rollouts[].next': [retire]
      '.rollouts[].consumers[].kind': [notebook, job, dashboard]
      '.rollouts[].consumers[].state': [reading]
  rollout enforce:
    keys:
      .: *rollout
    values:
      .mode: [block]
      .next: [move]
  rollout plan:
    keys:
      .: [required_version, breaks]
      '.breaks[]': [consumer, column, clean_up, is_silent, effect]
  rollout announce:
    keys:
      .: *rollout
    values:
      .mode: [block]
      .next: [retire]
  rollout notices:
    keys:
      .: [notices]
      '.notices[]': [owner, markdown, file]
  rollout retire:
    keys:
      .: [retired, reasons, statement]

the shop demo:
  demo:
    keys:
      .: [incidents, skipped, quarantine]
      '.incidents[]': *incident
      '.incidents[].findings[]':
        [table, partition, column, metric, unit, observed, expected, low, high, kind, size,
         sentence, cause, value, creep_from, check, blocks]
      '.incidents[].evidence.*[]': [file, line, text, use]
      '.incidents[].claims.*': [breaches, stale, unchecked]
      '.incidents[].claims.*.breaches[]': [kind, claim, figure]
      '.incidents[].rechecks[]': [asset, partition, comparison, checks]
      '.incidents[].rechecks[].comparison': [result, detail, may_be_retried]
      '.incidents[].rechecks[].checks.*': [result, detail, may_be_retried]
      '.incidents[].owed[]': [owner, report]
      '.incidents[].cause': [steps, code_changes, steady_inputs, not_checked]
      '.incidents[].cause.steps[]': [asset, partition, change, usual, unknown, arrival, late, joins]
      '.incidents[].cause.steps[].joins[]': [joined, keys, change, values]
      '.incidents[].impact': [models, repairs, unrepaired]
      '.incidents[].impact.models.*': [changed, rows, measures, partitions]
      '.incidents[].impact.models.*.rows': [now, repaired]
      '.incidents[].impact.models.*.measures.*': [now, repaired]
      '.incidents[].impact.models.*.partitions.*': [changed, rows, measures]
      '.incidents[].impact.models.*.partitions.*.rows': [now, repaired]
      '.incidents[].impact.models.*.partitions.*.measures.*': [now, repaired]
      '.incidents[].restatement': [state, problem, obstacles, plan, verified]
      '.incidents[].restatement.plan[]': [asset, partition, action, reason, warning]
      '.incidents[].decisions[]': *decision
      '.incidents[].decisions[].thresholds': [high, low]
      '.skipped[]': [table, partition, column, decisions]
      '.skipped[].decisions[]': *decision
    values:
      '.incidents[].state': [waiting]
      '.incidents[].severity': [high]
      '.incidents[].findings[].metric': [new_values, rows, mean]
      '.incidents[].findings[].kind': [values, volume, level]
      '.incidents[].verdicts.*': [clear, carries, exposed]
      '.incidents[].evidence.*[].use': [select, join, read, aggregate]
      '.incidents[].conflicts.*': [unresolved]
      '.incidents[].claims.*.breaches[].kind': [upper_case, without_tax]
      '.incidents[].rechecks[].comparison.result': [failed]
      '.incidents[].rechecks[].checks.*.result': [passed]
      '.incidents[].cause.steps[].arrival': [on_time]
      '.incidents[].restatement.plan[].action': [rebuild, unanswered]
      '.incidents[].decisions[].decision': [scope, evidence, another_round, conflict, person]
      '.incidents[].decisions[].tier': [ordinary, strong]
      '.incidents[].decisions[].answer': [no_pattern, unexplained]
      '.incidents[].decisions[].action': [escalate, accept, retry, continue, stop, unresolved, ask]
      '.skipped[].decisions[].decision': [scope]
      '.skipped[].decisions[].tier': [ordinary]
      '.skipped[].decisions[].answer': [explained]
      '.skipped[].decisions[].action': [skip]

the gate demo:
  demo:
    keys:
      .: [incidents, skipped, quarantine]
      '.quarantine[]': *batch
      '.quarantine[].violations[]': [column, rule, rows, blocks, message, values, samples]
    values:
      '.quarantine[].state': [held]
      '.quarantine[].violations[].rule': [allowed_values]
