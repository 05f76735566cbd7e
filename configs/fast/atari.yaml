# One recipe for every game: add env=GAME. It departs from the published protocol: see docs/results.md.
env: breakout
algorithm: dqn
total_steps: 3_000_000

optimizer: soap
adam_betas: [0.9, 0.99]
adam_epsilon: 1.0e-6

batch_size: 256               # a SOAP update is expensive, so use few, with large batches
updates_per_step: 0.005859375 # each step is replayed 1.5 times
replay_size: 500_000
prioritised_replay: true
n_steps: 6
double_q: false
target_update_steps: 2000
envs_per_learner: 16
epsilon_annealing_steps: 100_000
epsilon_annealing_choices: [0.005]
epsilon_annealing_probabilities: [1]
