# A quick way to a score of 18 on Pong. It departs from the published protocol: see docs/results.md.
env: pong
algorithm: dqn
total_steps: 2_000_000 # add target_score=18 to stop sooner

crop_rows: [34, 194]                 # the court alone: without the score, what wins one point wins the next
actions: [FIRE, RIGHTFIRE, LEFTFIRE] # stay, up and down; with the button held, a returned ball is faster
frame_size: [46, 30]                 # the ball's height matters most, and this halves the dense layer

optimizer: soap
adam_betas: [0.9, 0.99]
adam_epsilon: 1.0e-6
learning_rate_drop_steps: [100_000, 200_000]

replay_size: 200_000
min_replay_size: 5000
batch_size: 192
updates_per_step: 0.015625
n_steps: 8
double_q: false
envs_per_learner: 8
epsilon_annealing_steps: 20_000
epsilon_annealing_choices: [0.002]
epsilon_annealing_probabilities: [1]
