"""A summary as JSON."""

import json
import math
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """As JSON takes it. A number that is not finite is None."""
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_of(summary: Any) -> str:
    return json.dumps(plain(summary), indent=2, allow_nan=False)
