# DQN for a few CPU cores: the small network, 5-step returns, a dueling head, and few but large updates.
# Nothing here is particular to Pong; for a harder game, raise total_steps and replay_size.
env: pong
algorithm: dqn
total_steps: 500_000

replay_size: 100_000
min_replay_size: 5000
batch_size: 128
updates_per_step: 0.03125
n_steps: 8
double_q: false
envs_per_learner: 8
epsilon_annealing_steps: 30_000
epsilon_annealing_choices: [0.005]
