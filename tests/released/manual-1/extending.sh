async-rl examples/catch.yaml
async-rl examples/catch.yaml network=examples/networks.py:Shallow
async-rl examples/catch.yaml algorithm=examples/expected_sarsa.py:ExpectedSarsa
async-rl examples/catch.yaml pixels=true frame_size=[48,30]
