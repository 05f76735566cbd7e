# Asynchronous n-step Q-learning on Breakout. docs/config.md lists every key.
env: breakout
algorithm: n_step_q

num_learners: auto # one for each core
total_steps: 3_000_000

# Each environment draws a final epsilon, and anneals from the start to that.
# The score shown is that of the episodes with the lowest one.
random_policy: true
epsilon_annealing_start: 1
epsilon_annealing_choices: [0.1, 0.01, 0.5]
epsilon_annealing_probabilities: [0.35, 0.6, 0.05] # the paper has [0.4, 0.3, 0.3]
epsilon_annealing_steps: 100_000
global_epsilon_annealing: true # count the steps of all learners, not each one's own
