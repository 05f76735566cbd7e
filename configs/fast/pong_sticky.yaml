# Pong that cannot be learned by heart, with the recipe of fast/atari. See docs/results.md.
env: pong
sticky_actions: 0.25
algorithm: predictive_a3c
total_steps: 5_500_000 # add target_score=18 to stop sooner
