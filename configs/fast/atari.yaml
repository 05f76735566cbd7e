# One recipe for every game, for about ten minutes on two cores: add env=GAME, and protocol=sticky to compare scores.
# Without that, it departs from the published protocol: see docs/results.md.
env: breakout
algorithm: a3c
total_steps: 7_200_000

compress_rewards: true # a game's big prizes then count for more than its small ones
