# Pong that cannot be learned by heart, with the recipe of fast/atari. See docs/results.md.
env: pong
sticky_actions: 0.25
algorithm: a3c
total_steps: 7_200_000 # add target_score=18 to stop sooner
