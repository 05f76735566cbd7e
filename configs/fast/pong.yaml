# A quick way to a score of 18 on Pong. It departs from the published protocol: see docs/results.md.
env: pong
algorithm: a3c
total_steps: 3_000_000 # add target_score=18 to stop sooner

crop_rows: [34, 194]                 # the court alone: without the score, what wins one point wins the next
actions: [FIRE, RIGHTFIRE, LEFTFIRE] # stay, up and down; with the button held, a returned ball is faster
frame_size: [46, 30]                 # the ball's height matters most, and this halves the dense layer
reward_ends_return: true             # each point is a problem of its own

envs_per_learner: 16
gae_lambda: 0.8
