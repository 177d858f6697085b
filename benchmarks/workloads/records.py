"""Many small objects: parsing, grouping and formatting text."""

import collections
import csv
import io

text = "".join(f"{i},city{i % 311},{i * 37 % 1000 / 10},note {i % 17} of {i % 5}\n" for i in range(40_000))
for _ in range(12):
    totals: dict[str, list[float]] = collections.defaultdict(list)
    for _number, city, amount, note in csv.reader(io.StringIO(text)):
        totals[f"{city}/{note.split()[1]}"].append(float(amount))
    lines = [f"{key:>16} {sum(values):.1f}" for key, values in sorted(totals.items())]
print(len(lines))
