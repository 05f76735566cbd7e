"""An episode that the compiled emulator did not play as ale-py does, as a file that reproduces it."""

import io
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from async_rl.emulator.ale_state import read_start
from async_rl.emulator.batch import Batch, Episode
from async_rl.emulator.comparison import Different, SideBySide
from async_rl.emulator.program import Program
from async_rl.emulator.reference import Setup


@dataclass(frozen=True)
class Difference:
    setup: Setup
    state: bytes  # ale-py's, before the reset
    noops: int
    actions: list[int]  # the last of which showed the difference

    @staticmethod
    def of(batch: Batch, episode: Episode) -> Difference:
        actions = episode.journal["action"][1:].tolist()
        return Difference(batch.setup, batch.ale_state(episode.start), episode.noops, actions)

    def to_npz(self) -> bytes:
        file, state = io.BytesIO(), np.frombuffer(self.state, np.uint8)
        np.savez_compressed(
            file, setup=json.dumps(asdict(self.setup)), state=state, noops=self.noops, actions=self.actions
        )
        return file.getvalue()

    @staticmethod
    def load(path: Path) -> Difference:
        with np.load(path, allow_pickle=False) as file:
            setup = Setup(**json.loads(str(file["setup"])))
            return Difference(setup, file["state"].tobytes(), int(file["noops"]), file["actions"].tolist())

    def reproduce(self, program: Program) -> str | None:
        """Plays it on both emulators, and says where they first part, if they do."""
        both = SideBySide(program, self.setup, seed=0)
        try:
            both.reset(self.noops, read_start(self.state))
            for action in self.actions:
                both.step(action)
        except Different as found:
            return str(found)
        return None
