# DQN on Taxi. Its mask of legal actions is used without being asked for.
env: Taxi-v4
algorithm: dqn
target_score: 5

reward_scale: 0.1
n_steps: 1
