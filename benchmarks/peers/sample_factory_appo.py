"""Sample Factory's APPO on Breakout, on the CPU, with the Atari settings that it ships.

Those settings make sampling and learning take turns, with the learner on one thread, which would leave cores idle.
So it runs either asynchronously, or in serial mode, where the learner has every core.
"""

import tempfile

import gymnasium
import torch
from sample_factory.algo.runners.runner import Runner
from sample_factory.algo.utils.misc import LEARNER_ENV_STEPS, ExperimentStatus
from sample_factory.train import make_runner
from sf_examples.atari.train_atari import parse_atari_args, register_atari_components

from benchmarks.peers.timing import Stopwatch, option_parser, report

# Sample Factory needs a Gymnasium too old for ale-py to register its games in. This runs on import, as workers need it.
gymnasium.register(
    "BreakoutNoFrameskip-v4",
    entry_point="ale_py.env:AtariEnv",
    kwargs={"game": "breakout", "frameskip": 1, "repeat_action_probability": 0.0},
)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--serial", action="store_true", help="sample and learn in one process")
    options = parser.parse_args()
    stopwatch = Stopwatch(options.seconds)

    def time_after_update(runner: Runner, message: dict[str, int], _policy_id: int) -> None:
        if stopwatch.record(message[LEARNER_ENV_STEPS]):
            runner.cfg.train_for_env_steps = 0  # its own check of the budget then stops it cleanly

    register_atari_components()
    torch.set_num_threads(options.cores)
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "env": "atari_breakout",
            "device": "cpu",
            "serial_mode": options.serial,
            "async_rl": not options.serial,
            "summaries_use_frameskip": False,  # count steps, not frames
            "with_wandb": False,
            "train_dir": scratch,
        }
        _, runner = make_runner(parse_atari_args([f"--{key}={value}" for key, value in settings.items()]))
        runner.policy_msg_handlers[LEARNER_ENV_STEPS].append(time_after_update)
        if runner.init() == ExperimentStatus.SUCCESS:
            runner.run()
    report(stopwatch.steps_per_second)


if __name__ == "__main__":
    main()
