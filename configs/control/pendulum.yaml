# SAC on Pendulum. Try algorithm=ddpg or td3; or a3c or appo, with target_score=-300.
env: Pendulum-v1
algorithm: sac
target_score: -200
