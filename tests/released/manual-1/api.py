import gymnasium

import async_rl

games = []
summary = async_rl.train(env="CartPole-v1", algorithm="a3c", target_score=100, on_game=games.append)
summary = async_rl.resume(summary["run_dir"], target_score=120, quiet=True)

agent = async_rl.load(summary["run_dir"])
print(agent.evaluate(episodes=5)["mean"])

env = gymnasium.make("CartPole-v1")
observation, _ = env.reset()
agent.reset()
over = False
while not over:
    observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
    over = terminated or truncated
import torch

agent.export("agent.pt2")

network = torch.export.load("agent.pt2").module()  # this needs torch alone
preferences, values = network(torch.zeros(2, 1, 4))
from itertools import islice

config = async_rl.load_config(env="CartPole-v1", envs_per_learner=4)


def policy(states):  # [environments, phi_length, *frame_shape]
    return (states[:, -1, 2] > 0).astype(int)


steps = async_rl.transitions(async_rl.make_environment(config), policy, n_steps=3, discount=0.99)
for state, action, reward, discount, next_state in islice(steps, 100):
    pass
def add_reward(score, **details):
    global_dict["done"] = global_dict["counter"] > 1000


global_dict = {"counter": 0, "done": False, "add_reward": add_reward}
environment, network = async_rl.make_environment(config), async_rl.make_network(config)
async_rl.Learner(environment, network, global_dict, algorithm="a3c", **config.learner_keywords()).run()
