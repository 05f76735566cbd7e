python run.py watch pong --video pong.gif --max-steps 100
python run.py breakout env=CartPole-v1 algorithm=n_step_q target_score=100
