# Rainbow, as published by Hessel et al. 2018 (arXiv:1710.02298, Table 1). Its replay takes 7.1 GB.
# One departure: the value and the advantages share their hidden layer, where the paper gives each its own.
env: breakout
algorithm: c51

num_learners: 1
envs_per_learner: 1
total_steps: 50_000_000
discount: 0.99
reward_clip_vals: [-1, 1]

skip_frame: 4
phi_length: 4
frame_size: [84, 84]
network: nature
layer_norm: false
subtract_background: false
orthogonal_init: false

atoms: 51
q_range: [-10, 10]
double_q: true
dueling: true
noisy: true
n_steps: 3
prioritised_replay: true
priority_exponent: 0.5
importance_exponent: 0.4

replay_size: 1_000_000
min_replay_size: 20_000
batch_size: 32
async_update_step: 4
updates_per_step: 0.25
target_update_steps: 8000

optimizer: adam
adam_epsilon: 1.5e-4
learning_rate: 6.25e-5
anneal_learning_rate: false
max_gradient_norm: 10
loss_reduction: mean
