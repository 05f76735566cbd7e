# A3C on Breakout. Nothing here is particular to the game or the algorithm, so try
#   python run.py configs/breakout.yaml env=seaquest algorithm=n_step_q
# Keys left out take tuned defaults; docs/config.md lists them all.
env: breakout
algorithm: a3c

backend: process        # or thread
num_learners: auto      # one for each core
total_steps: 3_000_000  # of 4 frames each; the learning rate anneals to 0 over them
