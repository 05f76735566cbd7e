"""A3C whose loss becomes NaN on request, for `benchmarks.faults`."""

import math
import os
import time
from pathlib import Path

from torch import Tensor

from async_rl import A3C, Rollout

TRIGGER = "POISON_FILE"  # the environment variable that names a file; while that exists, the loss is NaN


class Poisonable(A3C):
    def returns(self, rollout: Rollout, values: Tensor) -> Tensor:
        time.sleep(0.01)  # the cores are better spent on starting the next victim
        return super().returns(rollout, values) * (math.nan if Path(os.environ[TRIGGER]).exists() else 1)
