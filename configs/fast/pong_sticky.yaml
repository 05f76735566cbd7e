# Pong that cannot be learned by heart, with the recipe of fast/atari. See docs/results.md.
env: pong
sticky_actions: 0.25
algorithm: predictive_a3c
total_steps: 6_200_000 # add target_score=18 to stop sooner
