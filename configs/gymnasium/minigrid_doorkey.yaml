# PPO on MiniGrid's DoorKey. It needs: pip install minigrid
env: minigrid:MiniGrid-DoorKey-5x5-v0
wrappers: [minigrid.wrappers:ImgObsWrapper] # it drops the mission, which is text
algorithm: appo
target_score: 0.9

normalise_advantages: false # most rollouts have no reward, and standardising would blow up their noise
gae_lambda: 0.95
async_update_step: 64
epochs: 4
learning_rate: 5e-4
