# A quick way to a score of 18 on Pong. It departs from the published protocol: see docs/results.md.
env: pong
algorithm: appo
total_steps: 2_000_000 # add target_score=18 to stop sooner

crop_rows: [34, 194] # the court alone: without the score, what wins one point wins the next
gae_lambda: 0.95     # a winning shot pays many steps later
learning_rate: 8.0e-4
