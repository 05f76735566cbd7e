# Breakout from MinAtar (Young and Tian 2019): pip install minatar
env: minatar.gym:BaseEnv
env_kwargs: {game: breakout, use_minimal_action_set: true}
algorithm: appo
target_score: 10
total_steps: 3_000_000
