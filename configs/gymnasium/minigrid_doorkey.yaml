# MiniGrid's DoorKey: pip install minigrid
env: minigrid:MiniGrid-DoorKey-5x5-v0
wrappers: [minigrid.wrappers:ImgObsWrapper] # it drops the mission, which is text
algorithm: appo
target_score: 0.9
