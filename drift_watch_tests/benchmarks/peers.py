"""The usual rules for drift, written from their descriptions, on the usual metrics."""

import pandas as pd


def metrics(table):
    """By day: the row count, and each column's null share, distinct values and mean."""
    days = table.groupby(pd.to_datetime(table["day"]))
    found = {("", "rows"): days.size()}
    for name in table.columns.drop("day"):
        found[name, "nulls"] = 1 - days[name].count() / days.size()
        found[name, "distinct"] = days[name].nunique()
        if pd.api.types.is_numeric_dtype(table[name]):
            found[name, "mean"] = days[name].mean()
    daily = pd.DataFrame(found).astype(float).asfreq("D")
    return daily.fillna({("", "rows"): 0})


def _alerts(daily, mean, deviation, k):
    is_out = (daily - mean).abs() > k * deviation + 1e-9
    return {
        (day.date(), name or None)
        for name, metric in daily
        for day in daily.index[is_out[name, metric]]
    }


def same_weekday(table):
    """Over 2.5 standard deviations from the 8 previous same weekdays."""
    daily = metrics(table)
    weekdays = daily.groupby(daily.index.weekday)
    mean = weekdays.transform(lambda values: values.shift().rolling(8).mean())
    return _alerts(
        daily, mean, weekdays.transform(lambda values: values.shift().rolling(8).std()), 2.5
    )


def elementary_defaults(table):
    """Over 3 standard deviations from the last 14 days, the day itself among them."""
    daily = metrics(table)
    window = daily.rolling(14, min_periods=7)
    return _alerts(daily, window.mean(), window.std(), 3)
