"""Real Ray nodes on one Linux machine, in network namespaces that reach each other and nothing else. It needs root.

Ray listens on a machine's outside address and asks cloud metadata addresses where it runs, so tests and benchmarks
start it only through this.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

_PORT = 6379


class Machine:
    """It has its own network, process table and Ray folder, so one kill ends all of it, as a power cut would."""

    def __init__(self, address: str, core: int, home: Path, token: str) -> None:
        self.address, self._core, self._home = address, core, home
        (home / ".ray").mkdir(parents=True)
        (home / ".ray/auth_token").write_text(token)
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # it ends Ray's search for a cloud provider
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", "echo; exec cat"]
        # The first process ends with its input, so the machine cannot outlive us.
        self._holder = subprocess.Popen(unshare, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout
        if not self._holder.stdout.readline():
            raise OSError("cannot make a network namespace")
        self.pid: int = psutil.Process(self._holder.pid).children()[0].pid
        self.run("ip", "link", "set", "lo", "up")
        self.run("ip", "address", "add", address, "dev", "lo")  # a cable goes with the machine at either end

    def command(self, *arguments: str | Path) -> list[str]:
        """A command line that runs on this machine, in the present folder."""
        enter = ["nsenter", f"--target={self.pid}", "--net", "--pid", "--mount", f"--wd={Path.cwd()}"]
        variables = [f"HOME={self._home}", f"RAY_TMPDIR={self._home}", "RAY_USAGE_STATS_ENABLED=0"]
        variables.append("RAY_worker_niceness=0")  # by default, any other work on the core starves Ray's workers
        variables.append(f"PYTHONPATH={Path(__file__).resolve().parents[1]}")
        return [*enter, "env", *variables, "taskset", "--cpu-list", str(self._core), *map(str, arguments)]

    def run(self, *arguments: str | Path) -> None:
        with tempfile.TemporaryFile("w+") as output:  # a pipe would stay open in the servers that Ray leaves running
            if subprocess.run(self.command(*arguments), stdout=output, stderr=output, check=False).returncode:
                output.seek(0)
                raise OSError(f"{arguments} failed: {output.read()}")

    def start_ray(self, *options: str) -> None:
        sizes = ["--num-cpus=1", "--object-store-memory=200000000"]
        self.run(Path(sys.executable).with_name("ray"), "start", f"--node-ip-address={self.address}", *sizes, *options)

    def kill(self) -> None:
        self._holder.kill()
        self._holder.communicate()
        while psutil.pid_exists(self.pid) and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


@contextmanager
def two_nodes() -> Iterator[Sequence[Machine]]:
    """A head and a second node, joined by a virtual cable, with a core each."""
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray")))  # short: it holds sockets
        machines, token = [], secrets.token_hex()
        for number in range(2):
            machines.append(Machine(f"10.77.0.{number + 1}", cores[number % len(cores)], folder / str(number), token))
            stack.callback(machines[-1].kill)
        head, second = machines
        ends = [["cable", "netns", str(machine.pid)] for machine in machines]
        subprocess.run(["ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1]], check=True)
        for machine in machines:
            machine.run("ip", "address", "add", f"{machine.address}/24", "dev", "cable")
            machine.run("ip", "link", "set", "cable", "up")
        head.start_ray("--head", f"--port={_PORT}", "--include-dashboard=false")
        second.start_ray(f"--address={ray_address(head)}")
        yield machines


def ray_address(head: Machine) -> str:
    return f"{head.address}:{_PORT}"
