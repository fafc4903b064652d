"""Confidence intervals, all at 95%."""

import math
from typing import Any

Z = 1.959964


def rate(count: float, total: int) -> dict[str, Any]:
    """A share with its Wilson interval, which stays sensible at 0% and 100%."""
    share, spread = count / total, Z * Z / total
    middle = (share + spread / 2) / (1 + spread)
    half = Z * math.sqrt(share * (1 - share) / total + spread / (4 * total)) / (1 + spread)
    interval = [round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)]
    return {"count": count, "rate": round(share, 4), "interval": interval}
