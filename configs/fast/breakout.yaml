# A quick way to a high score on Breakout. It departs from the published protocol: see docs/results.md.
env: breakout
algorithm: appo
total_steps: 6_000_000 # add target_score=400 to stop sooner

crop_rows: [32, 196] # without the score and the lives
optimizer: adam
gae_lambda: 0.9
learning_rate: 1.0e-3
