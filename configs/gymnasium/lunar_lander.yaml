# PPO on LunarLander. It needs Box2D: pip install "gymnasium[box2d]"
env: LunarLander-v3
algorithm: appo
target_score: 200
total_steps: 3_000_000

reward_scale: 0.05
discount: 0.999
gae_lambda: 0.98
async_update_step: 128
epochs: 4
