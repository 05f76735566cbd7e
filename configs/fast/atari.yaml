# One recipe for every game: add env=GAME. It departs from the published protocol: see docs/results.md.
env: breakout
algorithm: appo
total_steps: 3_000_000

gae_lambda: 0.9
learning_rate: 1.0e-3
