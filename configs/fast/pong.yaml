# The quickest way that we know to a score of 18 on Pong. It departs from the published protocol: see docs/results.md.
env: pong
algorithm: appo
total_steps: 2_000_000

crop_rows: [34, 194] # the court alone: without the score, what wins one point wins the next
gae_lambda: 0.93     # a winning shot pays some 20 steps later
learning_rate: 1.0e-3
