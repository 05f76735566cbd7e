env: catch.py:Catch # a file is looked for beside the config, then in the working folder
algorithm: a3c
total_steps: 200_000
target_score: 1 # twenty catches in a row
