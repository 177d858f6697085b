"""A pandas pipeline: parse, clean, join, group and pivot."""
# needs: numpy pandas

import io

import numpy as np
import pandas as pd

random = np.random.default_rng(0)
rows = 200_000
orders = pd.DataFrame(
    {
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 700, rows), unit="D"),
        "shop": [f" Shop {number} " for number in random.integers(0, 400, rows)],
        "item": random.integers(0, 5000, rows),
        "price": random.random(rows).round(2) * 90,
    }
)
items = pd.DataFrame({"item": range(5000), "kind": [f"kind {number % 23}" for number in range(5000)]})
text = orders.to_csv(index=False)
for _ in range(4):
    table = pd.read_csv(io.StringIO(text), parse_dates=["day"]).merge(items, on="item")
    table["shop"] = table["shop"].str.strip().str.lower()
    monthly = table.pivot_table("price", table["day"].dt.to_period("M"), "kind", "sum").rolling(3).mean()
    spread = table.groupby("shop")["price"].apply(lambda prices: prices.quantile(0.9) - prices.median())
print(round(monthly.sum().sum()), round(spread.sum()))
