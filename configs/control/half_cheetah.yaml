# SAC on MuJoCo's HalfCheetah. It needs the mujoco extra: pip install ".[mujoco]"
env: HalfCheetah-v5
algorithm: sac
total_steps: 200_000
min_replay_size: 5000
anneal_learning_rate: false
