# A3C on Pong. Keys left out take tuned defaults; docs/config.md lists them all.
env: pong
algorithm: a3c

num_learners: auto     # one for each core
total_steps: 3_000_000 # the learning rate anneals to 0 over them; add target_score=18 to stop sooner
