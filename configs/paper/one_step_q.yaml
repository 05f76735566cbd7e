# One-step Q-learning, as published by Mnih et al. 2016 (arXiv:1602.01783).
env: breakout
algorithm: one_step_q

num_learners: 16 # with fewer cores, set num_learners=auto
envs_per_learner: 1
total_steps: 80_000_000
async_update_step: 5
discount: 0.99
reward_clip_vals: [-1, 1]

skip_frame: 4
phi_length: 4
frame_size: [84, 84]
network: paper
layer_norm: false
subtract_background: false
orthogonal_init: false
dueling: false

optimizer: rmsprop
rmsprop_decay: 0.99
# The paper drew its rates from LogUniform(1e-4, 1e-2) and leaves the next three open; these are reproductions' values.
learning_rate: 7.0e-4
rmsprop_epsilon: 0.1
max_gradient_norm: 40
loss_reduction: sum

target_update_steps: 10_000
epsilon_annealing_start: 1
epsilon_annealing_choices: [0.1, 0.01, 0.5]
epsilon_annealing_probabilities: [0.4, 0.3, 0.3]
epsilon_annealing_steps: 1_000_000
