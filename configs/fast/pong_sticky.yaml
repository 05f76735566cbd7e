# Pong that cannot be learned by heart. It departs from the published protocol: see docs/results.md.
env: pong
sticky_actions: 0.25
algorithm: dqn
total_steps: 2_000_000 # add target_score=18 to stop sooner

crop_rows: [34, 194]
actions: [FIRE, RIGHTFIRE, LEFTFIRE]
max_row_shift: 1

# With these, a Q value is nearly the probability of winning the point less that of losing it: haste gains little.
reward_ends_return: true
discount: 0.997
q_bins: 16
q_range: [-1.3, 1.3]

optimizer: soap
adam_betas: [0.9, 0.99]
adam_epsilon: 1.0e-6

replay_size: 1_000_000
min_replay_size: 5000
prioritised_replay: true
batch_size: 256
updates_per_step: 0.015625
n_steps: 4
double_q: false
envs_per_learner: 8
epsilon_annealing_steps: 20_000
epsilon_annealing_choices: [0.001, 0.03] # episodes at the higher practise saves; those at the lower make the score
epsilon_annealing_probabilities: [0.5, 0.5]
