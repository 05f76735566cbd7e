# DQN, as published by Mnih et al. 2015 (Nature 518, Extended Data Table 1). Its replay takes 7.1 GB.
env: breakout
algorithm: dqn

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

replay_size: 1_000_000
min_replay_size: 50_000
batch_size: 32
async_update_step: 4
updates_per_step: 0.25
target_update_steps: 10_000 # the paper's code counts steps; its table says updates
n_steps: 1
double_q: false
dueling: false
q_loss: huber

optimizer: centred_rmsprop
rmsprop_decay: 0.95
rmsprop_epsilon: 0.01
learning_rate: 2.5e-4
anneal_learning_rate: false
max_gradient_norm: null
loss_reduction: sum

epsilon_annealing_start: 1
epsilon_annealing_choices: [0.1] # the score shown is of episodes at this epsilon; eval plays at 0.001
epsilon_annealing_probabilities: [1]
epsilon_annealing_steps: 1_000_000
