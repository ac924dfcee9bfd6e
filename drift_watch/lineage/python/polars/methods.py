"""The methods of Polars' expressions and series. One that is not here is not understood."""

from collections.abc import Callable

from drift_watch.lineage.python.known import words

NAMESPACES = words("arr bin cat dt list name str struct")
# They give one value, however many they are given.
AGGREGATES = words(
    """all any approx_n_unique arg_max arg_min count dot entropy first get has_nulls implode item
    kurtosis last len max max_by mean median min min_by n_unique nan_max nan_min null_count product
    quantile skew std sum var"""
)
# The data decides how many values they give.
RESHAPING = words(
    """append arg_true arg_unique bottom_k bottom_k_by drop_nans drop_nulls explode extend_constant
    filter flatten gather gather_every head limit mode rle sample slice tail top_k top_k_by unique
    unique_counts value_counts"""
)
# These, and all above, keep the column's name. Text that they are given is a value...
TAKE_VALUES = words(
    """add cast contains convert_time_zone count_matches cut ends_with eq eq_missing extract
    extract_all extract_groups fill_nan fill_null find floordiv ge gt join json_path_match le lt
    map_batches map_elements mod mul ne ne_missing offset_by qcut replace replace_all
    replace_strict replace_time_zone round split split_exact splitn starts_with strftime
    strip_chars strip_chars_end strip_chars_start strip_prefix strip_suffix strptime sub to_date
    to_datetime to_string to_time truediv truncate"""
)
# ...and for these it may be the name of a column.
_TAKE_COLUMNS = words(
    """abs add_business_days and_ arccos arcsin arctan arg_sort backward_fill cast_time_unit cbrt
    ceil clip combine concat contains_any cos cosh cum_count cum_max cum_min cum_prod cum_sum date
    day days_in_month decode degrees diff encode epoch eval ewm_mean ewm_mean_by ewm_std ewm_var exp
    floor forward_fill hash hour interpolate interpolate_by is_between is_close is_duplicated
    is_finite is_first_distinct is_in is_infinite is_last_distinct is_leap_year is_nan is_not_nan
    is_not_null is_null is_unique iso_year json_decode json_encode len_bytes len_chars log log10
    log1p microsecond millisecond minute month month_end month_start nanosecond neg normalize not_
    or_ ordinal_day otherwise over pad_end pad_start pct_change peak_max peak_min pow quarter
    radians rank rechunk rename_fields repeat_by replace_many reverse rle_id rolling rolling_max
    rolling_max_by rolling_mean rolling_mean_by rolling_median rolling_median_by rolling_min
    rolling_min_by rolling_quantile rolling_std rolling_std_by rolling_sum rolling_sum_by
    rolling_var rolling_var_by round_sig_figs second set_difference set_intersection set_sorted
    set_union shift shrink_dtype shuffle sign sin sinh sort sort_by sqrt tan tanh then time
    timestamp to_decimal to_integer to_lowercase to_physical to_struct to_titlecase to_uppercase
    total_days total_hours total_microseconds total_milliseconds total_minutes total_seconds week
    weekday when xor year zfill"""
)
METHODS = AGGREGATES | RESHAPING | TAKE_VALUES | _TAKE_COLUMNS
# They take any number of columns, so that a list which they are given may be one of names.
TAKE_LISTS = words("bottom_k_by concat filter over sort_by top_k_by when")
OPTIONS = words("descending mapping_strategy nulls_last reverse")  # of those
# Those by which a change from one text to another is followed.
OF_TEXT: dict[str, Callable[[str], str | bool]] = {
    "to_uppercase": str.upper,
    "to_lowercase": str.lower,
    "is_null": lambda _: True,
    "is_not_null": lambda _: True,
}
# `pl.sum("a")` is `pl.col("a").sum()`.
SHORTHANDS = words(
    """all any approx_n_unique count cum_count cum_sum first last max mean median min n_unique std
    sum var"""
)
# Functions of any number of columns, whose result is named in ways that are not followed.
OF_COLUMNS = words(
    """all_horizontal any_horizontal arctan2 arg_sort_by business_day_count coalesce concat_arr
    concat_list concat_str corr cov date date_ranges datetime duration format from_epoch int_ranges
    max_horizontal mean_horizontal min_horizontal struct sum_horizontal time"""
)
RANGES = words("arange arg_where date_range datetime_range int_range repeat")
