"""Steps a second of bare ale-py, async-rl and its peers, in turn. SAC plays Pendulum, and the rest Breakout.

A step is one agent decision (4 frames), summed over all learners. Start-up is not counted.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joblib import cpu_count

from async_rl.machine import cpu_name
from benchmarks.emulation import bare_steps_per_second
from benchmarks.peers.virtualenvs import peer_python
from benchmarks.program import PROGRAM, ROOT
from benchmarks.results import update

# Stable-Baselines3's network, batch, optimizer and updates for each step, with learning and greedy play from the start.
_DQN = "dqn/nature optimizer=adam rmsprop_decay=0.99 rmsprop_epsilon=0.1 replay_size=1e5 min_replay_size=100"
_DQN += " target_update_steps=1000 epsilon_annealing_steps=1 epsilon_annealing_choices=[0.01] learning_rate=1e-4"
_SAC = "control/pendulum batch_size=256 head_units=256 updates_per_step=1 min_replay_size=100 target_score=null"


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    measure: Callable[[float], float]  # seconds to run -> steps a second
    one_learner_row: str | None = None
    peer_row: str | None = None


def output_of(command: Sequence[str | Path]) -> str:
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def our_speed(arguments: Sequence[str], seconds: float) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        run_dir = Path(scratch, "run")
        output_of([*PROGRAM, *arguments, f"max_seconds={seconds:g}", f"run_dir={run_dir}"])
        return float(json.loads((run_dir / "summary.json").read_text())["steps_per_second"])


def peer_speed(script: str, arguments: Sequence[str], seconds: float) -> float:
    python = peer_python(script.rpartition("_")[0])
    output = output_of([python, "-m", f"benchmarks.peers.{script}", *arguments, f"--seconds={seconds}"])
    return float(json.loads(output.splitlines()[-1])["steps_per_second"])


def all_rows(cores: int) -> list[Row]:
    def ours(name: str, arguments: str, one_learner_row: str | None = None, peer_row: str = "pfrl") -> Row:
        return Row(name, f"`{arguments}`", partial(our_speed, arguments.split()), one_learner_row, peer_row)

    def peer(name: str, description: str, script: str, *flags: str) -> Row:
        return Row(name, description, partial(peer_speed, script, [f"--cores={cores}", *flags]))

    # Which layout suits a peer depends on the machine, so where it offers two, both are measured.
    return [
        Row("emulation", "bare ale-py, a process a core", partial(bare_steps_per_second, "breakout", cores)),
        ours("process-1", "configs/breakout.yaml backend=process num_learners=1"),
        ours("process", f"configs/breakout.yaml backend=process num_learners={cores}", "process-1"),
        ours("process-adam", f"configs/breakout.yaml backend=process num_learners={cores} optimizer=adam"),
        ours("thread-1", "configs/breakout.yaml backend=thread num_learners=1"),
        ours("thread", f"configs/breakout.yaml backend=thread num_learners={cores}", "thread-1"),
        ours("paper", f"configs/paper/a3c.yaml env=breakout num_learners={cores}"),
        peer("pfrl", "PFRL A3C, the paper's setting, a process a core", "pfrl_a3c"),
        peer("sb3", "Stable-Baselines3 A2C, `DummyVecEnv`", "sb3_a2c"),
        peer("sb3-subproc", "Stable-Baselines3 A2C, `SubprocVecEnv`", "sb3_a2c", "--subprocesses"),
        peer("sample-factory", "Sample Factory APPO, asynchronous", "sample_factory_appo"),
        peer("sample-factory-serial", "Sample Factory APPO, serial mode", "sample_factory_appo", "--serial"),
        ours("dqn-1", f"{_DQN} num_learners=1", peer_row="sb3-dqn"),
        ours("dqn", f"{_DQN} num_learners={cores}", "dqn-1", "sb3-dqn"),
        peer("sb3-dqn", "Stable-Baselines3 DQN", "sb3_replay", "dqn"),
        ours("sac-1", f"{_SAC} num_learners=1", peer_row="sb3-sac"),
        ours("sac", f"{_SAC} num_learners={cores}", "sac-1", "sb3-sac"),
        peer("sb3-sac", "Stable-Baselines3 SAC", "sb3_replay", "sac"),
    ]


def measure(rows: Sequence[Row], seconds: float, rounds: int) -> dict[str, list[float]]:
    """Each row's rate in each round. A row that fails is reported and dropped, so the others are not lost."""
    samples: dict[str, list[float]] = {row.name: [] for row in rows}
    # Rounds interleave the rows, so that a machine whose speed drifts treats them alike.
    for round_number in range(1, rounds + 1):
        for row in [row for row in rows if row.name in samples]:
            print(f"round {round_number} of {rounds}: {row.name}", file=sys.stderr)
            try:
                samples[row.name].append(row.measure(seconds))
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"{getattr(error, 'stderr', None) or ''}{row.name} failed: {error}", file=sys.stderr)
                del samples[row.name]
    return samples


def markdown_table(rows: Sequence[Row], rates: dict[str, float]) -> str:
    def ratios(reference_of: Callable[[Row], str | None], style: str) -> list[str]:
        references = [rates.get(reference_of(row) or "") for row in rows]
        return [
            style.format(rates[row.name] / reference) if reference and row.name in rates else ""
            for row, reference in zip(rows, references, strict=True)
        ]

    columns = {
        "row": [row.name for row in rows],
        "what runs": [row.description for row in rows],
        "steps/s": [f"{rates[row.name]:,.0f}" if row.name in rates else "failed" for row in rows],
        "times bare ale-py": ratios(lambda row: None if "sac" in row.name else "emulation", "{:.2f}"),
        "times its peer": ratios(lambda row: row.peer_row, "{:.2f}"),
        "times one learner": ratios(lambda row: row.one_learner_row, "{:.2f}"),
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    alignments = ["---", "---", *["---:"] * (len(shown) - 2)]
    lines = [list(shown), alignments, *zip(*shown.values(), strict=True)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def parse_options(row_names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--seconds", type=float, default=30.0, help="for each row (default: %(default)g)")
    parser.add_argument("--rounds", type=int, default=1, help="repeat all rows, and report medians (default: 1)")
    parser.add_argument(
        "--only", nargs="+", choices=row_names, default=row_names, metavar="NAME", help="rows to run: %(choices)s"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement to FILE")
    parser.add_argument("--write", action="store_true", help="update speed.csv")
    options = parser.parse_args()
    if options.seconds <= 0 or options.rounds <= 0:
        parser.error("--seconds and --rounds must be positive")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def main() -> int:
    cpu, cores = cpu_name(), cpu_count()
    rows = all_rows(cores)
    options = parse_options([row.name for row in rows])
    rows = [row for row in rows if row.name in options.only]

    samples = measure(rows, options.seconds, options.rounds)
    medians = {name: statistics.median(rates) for name, rates in samples.items()}

    rounds = f"median of {options.rounds} rounds" if options.rounds > 1 else "one round"
    print(f"{cpu}, {cores} {'core' if cores == 1 else 'cores'}; {options.seconds:g} s a row, {rounds}.\n")
    print(markdown_table(rows, medians))
    if options.write:
        texts = {name: " ".join(f"{rate:.0f}" for rate in rates) for name, rates in samples.items()}
        records = [{"row": name, "steps_per_second": text, "seconds": options.seconds} for name, text in texts.items()]
        update(Path(__file__).with_name("speed.csv"), [each | {"cpu": cpu} for each in records], ["row"])
    if options.json:
        record = {"cpu": cpu, "cores": cores, "seconds": options.seconds, "medians": medians, "samples": samples}
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    return 0 if len(samples) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
