async-rl breakout env=CartPole-v1 target_score=100 run_dir=runs/first
async-rl train breakout env=CartPole-v1 target_score=100 run_dir=runs/second seed=1
async-rl breakout env=CartPole-v1 algorithm=n_step_q warm_start=runs/first total_steps=2000
async-rl resume runs/first target_score=120 total_steps=2e6 num_learners=1 backend=thread
async-rl eval runs/first --episodes 5 --json
async-rl eval pong --protocol sticky --episodes 2 --record games
async-rl watch breakout --video breakout.gif --max-steps 100
async-rl watch games/game_001.npz --video replay.mp4 --max-steps 100
async-rl plot runs/first runs/second --time --metric entropy --out curves.png
async-rl export runs/first --out agent.pt2
