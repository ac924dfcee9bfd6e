database: warehouse.duckdb
watch: flights
sql_folder: models
platform_owner: team:data-platform
store: sqlite:///store.db

tables:
  flights:
    time_column: time_hour
    timezone: America/New_York
    columns:
      dep_delay: {meaning: Minutes by which it left late. Null if it was cancelled.}
      arr_delay: {meaning: Minutes by which it arrived late. Null if it never did.}
  stg_flights: {time_column: day}
  late_departures: {time_column: day}
  punctuality: {time_column: day}

reports:
  punctuality: {owner: team:operations}
  carrier_league: {owner: team:commercial}
  busiest_routes: {owner: team:network}
