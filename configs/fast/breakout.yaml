# A quick way to a high score on Breakout. It departs from the published protocol: see docs/results.md.
env: breakout
algorithm: a3c
total_steps: 10_000_000 # add target_score=400 to stop sooner

crop_rows: [32, 196] # without the score and the lives
