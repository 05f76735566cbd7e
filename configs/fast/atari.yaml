# One recipe for every game: add env=GAME. It departs from the published protocol: see docs/results.md.
env: breakout
algorithm: appo
total_steps: 3_000_000

optimizer: soap
adam_betas: [0.9, 0.99]
adam_epsilon: 1.0e-6
learning_rate: 1.0e-3
minibatches: 2 # soap's pushes are dear, so they are few and large
gae_lambda: 0.9
