async-rl sweep control/cartpole seed=1,2 total_steps=2000 run_dir=runs/seeds
