"""Training: the launcher, the hosts that run its learners, and what it shows."""
