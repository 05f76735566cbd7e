"""What the fork server imports, once for all learners."""

from async_rl.processes import importing

with importing():
    import async_rl.training.job  # noqa: F401
