"""The names from libraries that are known to bring no data in. Any other makes an asset assumed."""

import builtins
import re
from datetime import datetime, timedelta


def words(text: str, prefix: str = "") -> frozenset[str]:
    """The words of the text as a set, each with the prefix."""
    return frozenset(prefix + word for word in text.split())


def _public(*kinds: type) -> set[str]:
    return {name for kind in kinds for name in dir(kind) if not name.startswith("_")}


CONNECTS = words("connect get_connection get_client get_engine create_engine cursor begin")
DRIVERS = words("duckdb psycopg psycopg2 snowflake sqlalchemy sqlite3")
# Each row of the result depends on that row alone.
ROW_BY_ROW_FUNCTIONS = words(
    """abs absolute sign ceil floor rint round trunc clip exp expm1 log log1p log2 log10 sqrt square
    power add subtract multiply divide floor_divide mod maximum minimum fmax fmin sin cos tan arcsin
    arccos arctan arctan2 hypot radians degrees deg2rad rad2deg isnan isinf isfinite isclose
    logical_and logical_or logical_not logical_xor nan_to_num where select""",
    "numpy.",
) | words("isna isnull notna notnull to_numeric to_datetime to_timedelta", "pandas.")
ROW_BY_ROW_FUNCTIONS |= words("abs round", "builtins.")
NUMPY_KEYWORDS = words(
    """dtype axis decimals default a_min a_max min max nan posinf neginf q bins right ddof weights
    rtol atol num endpoint step shape fill_value condlist choicelist"""
)
# Constants, and functions whose result depends on nothing but their arguments and the environment.
# A name stands for all that is under it, as `math` does for `math.log`.
_PURE = frozenset().union(
    ROW_BY_ROW_FUNCTIONS,
    words(
        """base64 calendar datetime dateutil decimal fractions hashlib math pendulum pytz re
        statistics string textwrap time unicodedata uuid zoneinfo json.dumps json.loads os.environ
        os.getenv os.makedirs os.sep os.path.abspath os.path.basename os.path.dirname os.path.join
        os.path.expanduser os.path.splitext os.path.realpath
        random.choice random.randint random.random
        random.uniform scipy.optimize scipy.special scipy.stats"""
    ),
    words(
        """__file__ __name__ all any bool bytes chr dict divmod enumerate float format frozenset
        hash int isinstance len list max min object ord pow range repr reversed set slice
        sorted str sum tuple zip""",
        "builtins.",
    ),
    (f"builtins.{name}" for name in dir(builtins) if name.endswith(("Error", "Exception"))),
    words(
        """nan inf pi e bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64
        datetime64 timedelta64 number all any arange argmax argmin argsort array asarray average
        concatenate corrcoef count_nonzero cumprod cumsum diff digitize dot full full_like interp
        isin linspace max mean median min nanmax nanmean nanmedian nanmin nanstd nansum ones
        ones_like percentile prod quantile repeat sort std sum tile unique var zeros zeros_like""",
        "numpy.",
    ),
    words(
        """NA NaT BooleanDtype Categorical CategoricalDtype DateOffset DatetimeIndex Float64Dtype
        Index Int32Dtype Int64Dtype Period Series StringDtype Timedelta Timestamp bdate_range
        crosstab cut date_range factorize get_dummies offsets period_range qcut tseries.offsets
        unique""",
        "pandas.",
    ),
    words(
        """AssetCheckResult AssetCheckSeverity AssetKey AssetMaterialization AssetObservation
        DataVersion EnvVar Failure MetadataValue MultiPartitionKey TableColumn TableRecord
        TableSchema""",
        "dagster.",
    ),
    words(
        """Array Binary Boolean Categorical Date Datetime Decimal Duration Enum Field Float32
        Float64 Int8 Int16 Int32 Int64 Int128 List Null Schema String Struct Time UInt8 UInt16
        UInt32 UInt64 Utf8 exceptions""",
        "polars.",
    ),
    words(
        """abs add and_ cast count count_distinct divide equal fill_null greater greater_equal
        if_else invert is_in is_null is_valid less less_equal max mean min multiply not_equal or_
        round stddev subtract sum unique utf8_lower utf8_upper""",
        "pyarrow.compute.",
    ),
    words(
        """asset_key asset_key_for_input asset_key_for_output asset_partition_key_for_input
        asset_partition_key_for_output asset_partition_key_range asset_partition_key_range_for_input
        asset_partition_key_range_for_output asset_partition_keys_for_input
        asset_partition_keys_for_output asset_partitions_time_window_for_input
        asset_partitions_time_window_for_output get_tag has_partition_key has_partition_key_range
        has_partitions has_tag job_name multi_partition_key op_config partition_key
        partition_key_range partition_keys partition_time_window retry_number run.run_config
        run.run_id run.tags run_config run_id run_tags selected_asset_keys selected_output_names""",
        "context.",
    ),
    words("dbt.config dbt.is_incremental"),
)
# Those of text, numbers, times, paths, patterns and collections that neither read nor change one.
PLAIN_METHODS = frozenset(_public(str, float, datetime, timedelta)) | words(
    """get keys values items fromkeys copy decode hexdigest quantize to_user_string add subtract
    start_of end_of to_date_string in_timezone floor ceil round normalize day_name month_name
    to_period to_timestamp to_pydatetime tz_convert tz_localize localize astype tolist min max
    reshape findall fullmatch group groups match search sub absolute as_posix expanduser joinpath
    mkdir resolve with_name with_suffix"""
)
NO_TEXT_NAMES = re.compile(
    r"context\.(partition_keys|partition_time_window(\.(start|end)(\.(year|month|day|hour))?)?)"
    r"|(numpy|math)\.(nan|inf|pi|e)|polars\.[A-Z]\w+"
)
# Functions and methods, by their last name, whose result is never a string.
GIVE_NO_TEXT = words(
    """abs astimezone bool combine count date datetime Decimal float fromisoformat implode int len
    list mean median n_unique now nunique quantile range relativedelta round set sorted split std
    strptime timedelta Timedelta Timestamp to_datetime to_list today tolist tuple unique utcnow
    var"""
)
# Libraries whose functions draw or compute from their arguments alone. They may keep state.
_ONLY_USE_ARGUMENTS = re.compile(
    r"(matplotlib\.(pyplot|ticker|dates|colors|use)|plotly\.(express|graph_objects|subplots)"
    r"|seaborn|shapely|geopandas\.(GeoSeries|GeoDataFrame|points_from_xy|sjoin|overlay)"
    r"|sklearn\.(cluster|compose|decomposition|ensemble|impute|linear_model|metrics"
    r"|model_selection|naive_bayes|neighbors|pipeline|preprocessing|svm|tree)"
    r"|pandas\.(melt|merge_asof|pivot|pivot_table|json_normalize))(\.\w+)*"
)
# Their methods that read a file, a database or the caller's variables.
_REACHES_OUT = re.compile(
    r"_.*|(read|scan|load|open|fetch|deserialize|from_(file|postgis)|to_(sql|postgis|gbq)).*"
    r"|imread|eval|query|sql|data|datasets|write_(database|delta|iceberg)|register_plugin|os|sys"
)
_HAVE_OTHER_METHODS = ("builtins.", "numpy.", "os.", "pandas.Series.")  # such as `list.append`
# Libraries that reach a table only through functions whose names say so.
_COMPUTES = words("matplotlib numpy pandas plotly polars scipy seaborn sklearn statsmodels xgboost")
_OF_VALUES = words("context dagster datetime decimal math numpy os scipy statistics")
_BUILTINS_OF_VALUES = words(
    "abs all any bool float frozenset int len list max min object round set sorted sum tuple"
)


def is_pure(name: str) -> bool:
    """Whether this dotted name from a library is known to bring no data in."""
    parts = name.split(".")
    if {"sys", "os"}.intersection(parts[1:]):  # which a module has imported
        return False
    if name.startswith(_HAVE_OTHER_METHODS) and parts[-1] not in PLAIN_METHODS:
        return name in _PURE
    return any(".".join(parts[:length]) in _PURE for length in range(1, len(parts) + 1))


def ignores_index(name: str) -> bool:
    """Given a column, `str` shows its index and `dict` has it as keys. These do not."""
    library, _, function = name.partition(".")
    return library in _OF_VALUES or (library == "builtins" and function in _BUILTINS_OF_VALUES)


def reaches_out(method: str) -> bool:
    return bool(_REACHES_OUT.fullmatch(method))


def only_uses_arguments(name: str) -> bool:
    return bool(_ONLY_USE_ARGUMENTS.fullmatch(name)) and not any(map(reaches_out, name.split(".")))


def only_computes(name: str) -> bool:
    library, function = name.partition(".")[0], name.rpartition(".")[2]
    return library in _COMPUTES and not function.startswith(("read", "scan", "load", "from"))
