# n-step Q-learning on MinAtar's Breakout (Young and Tian 2019). It needs: pip install minatar
env: minatar.gym:BaseEnv
env_kwargs: {game: breakout, use_minimal_action_set: true}
algorithm: n_step_q
target_score: 10
total_steps: 3_000_000
