"""Simulated hourly load with weather and holidays, and the usual baseline for a day ahead."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def simulated_load(days, seed=0):
    """Buildings follow the temperature slowly, heat mostly in the morning and evening, and cool in the afternoon."""
    rng, time = np.random.default_rng(seed), pd.date_range("2021-01-04", periods=24 * days, freq="h")
    hour, count = time.hour.to_numpy(), len(time)

    def slow(hours):
        return lfilter([np.sqrt(1 - (1 - 1 / hours) ** 2)], [1, 1 / hours - 1], rng.standard_normal(count))

    def around(peak, width):
        return np.exp((np.cos(2 * np.pi * (hour - peak) / 24) - 1) * 14 / width**2)

    year = np.cos(2 * np.pi * (time.day_of_year.to_numpy() - 200) / 365)
    temperature = 15 + 8 * year + (4 + slow(30)) * np.cos(2 * np.pi * (hour - 15) / 24) + 4 * slow(60)
    inside = 15 + lfilter([0.06], [1, -0.94], temperature - 15)
    holiday = np.repeat(rng.random(days) < 0.035, 24)
    working = (time.day_of_week < 5) & ~holiday
    load = 60 + 12 * around(19, 2.5) + np.where(working, 10 * around(8, 1.5) + 20 * around(13, 4), 8 * around(12, 3))
    load += np.logaddexp(0, 14 - 0.5 * (temperature + inside)) * (0.6 + 1.2 * around(7, 2) + 1.2 * around(19, 3))
    load += np.logaddexp(0, 0.7 * temperature + 0.3 * inside - 21) ** 1.2 * (
        0.7 + (1.3 + 0.4 * working) * around(16, 4)
    )
    load *= 1 + 0.012 * slow(400) + 0.012 * slow(12) + 0.004 * rng.standard_normal(count)
    measured = temperature + 0.4 * rng.standard_normal(count)
    return pd.DataFrame({"time": time, "load": load, "temperature": measured, "holiday": holiday * 1.0})


def ridge_for_each_hour(table, first):
    """Its forecasts of the rows from `first` on, each made at the midnight before. The last training fifth tunes it."""
    load, temperature, holiday, time = (table[name] for name in ("load", "temperature", "holiday", "time"))
    weather = [temperature.shift(lag) for lag in (0, 1, 24)] + [temperature.rolling(24).mean()]
    latest = load.shift(1).where(time.dt.hour == 0).ffill()
    columns = [latest, *(load.shift(lag) for lag in (24, 48, 168)), *(holiday.shift(lag) for lag in (0, 24, 168))]
    columns += [((each - 15) / 8) ** power for each in weather for power in (1, 2, 3)]
    columns += [time.dt.day_of_week == day for day in range(7)]
    columns += [wave(2 * np.pi * time.dt.day_of_year / 365) for wave in (np.sin, np.cos)]
    x, y = np.column_stack(columns).astype(float), load.to_numpy()
    x = (x - x[168:first].mean(axis=0)) / x[168:first].std(axis=0)

    def forecasts(ridge, start, stop):
        values = np.empty(stop - start)
        for hour in range(24):
            known, target = x[168 + hour : start : 24], y[168 + hour : start : 24]
            centred = known - known.mean(axis=0)
            weights = np.linalg.solve(centred.T @ centred + ridge * np.eye(x.shape[1]), centred.T @ target)
            values[hour::24] = target.mean() + (x[start + hour : stop : 24] - known.mean(axis=0)) @ weights
        return values

    cut = first // 120 * 96
    ridge = min((0.01, 0.1, 1, 10), key=lambda each: np.square(forecasts(each, cut, first) - y[cut:first]).sum())
    return forecasts(ridge, first, len(y))
