"""The small CSV files behind the manual's tables."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any


def read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def update(path: Path, rows: Iterable[Mapping[str, Any]], key: Sequence[str]) -> list[dict[str, str]]:
    """Replaces the rows that have the same key, keeps the others, and returns them all."""
    texts = [{name: str(value) for name, value in row.items()} for row in (*read(path), *rows)]
    merged = [row for _, row in sorted({tuple(row[name] for name in key): row for row in texts}.items())]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(texts[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(merged)
    return merged
