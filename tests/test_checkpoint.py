import shutil
from pathlib import Path

import pytest
import torch

from async_rl.cli import run_command


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("code ran"),)


def flip_a_bit(content):
    return content[: len(content) // 2] + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


@pytest.mark.parametrize("command", ["eval", "resume", "watch", "export"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cut off"),
        (lambda path: path.write_bytes(flip_a_bit(path.read_bytes())), "damaged"),
        (lambda path: path.write_text("env: pong"), "not an async-rl checkpoint"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "not an async-rl checkpoint"),
        (lambda path: torch.save(Trap(), path), "not an async-rl checkpoint"),
        (lambda path: torch.save(torch.load(path) | {"format_version": 99}, path), "version 99, newer"),
        (lambda path: torch.save(torch.load(path) | {"config": {"wings": 2}}, path), "key wings, newer"),
    ],
)
def test_a_bad_checkpoint_gets_status_2_and_one_line(matching_run, command, spoil, message, capsys):
    spoil(Path(shutil.copy(matching_run / "checkpoints/latest.pt", "agent.pt")))
    assert run_command([command, "agent.pt"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("code ran").exists()
