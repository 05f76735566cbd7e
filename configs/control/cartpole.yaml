# DQN on CartPole. Every algorithm for discrete actions learns it: try algorithm=a3c.
env: CartPole-v1
algorithm: dqn
target_score: 475
