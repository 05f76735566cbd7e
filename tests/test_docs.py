"""Runs the manual's code: each page's `python` blocks as one script, and its `sh` blocks line by line.

Commands that take minutes are in `bash` blocks.
"""

import re
import shlex
import shutil

import pytest
import torch
from helpers import ROOT, by_hand, toy

from async_rl.cli import run_command

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def code(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S))


@pytest.mark.parametrize("page", [page for page in PAGES if code(page, "sh")])
def test_the_commands_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    for line in code(page, "sh").splitlines():
        arguments = re.sub(r"^(async-rl|python run\.py) ", "", line)
        assert run_command(shlex.split(arguments, comments=True)) == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if code(page, "python")])
def test_the_python_runs(page):
    names = {"__name__": "__main__"}
    exec(code(page, "python"), names)
    if "QRDQN" in names:  # the class that the page builds must be the example
        keys = {"min_replay_size": 20, "quantiles": 4}
        example = by_hand(toy("Matching"), 32, algorithm=f"{ROOT}/examples/qr_dqn.py:QRDQN", **keys)[0].algorithm
        page = names["QRDQN"](example.shared, example.settings, example.exploration, example.meter, example.rng)
        batch = example.replay.sample(8)
        torch.testing.assert_close(*(each.td_loss(batch, each.td_targets(batch)) for each in (page, example)))
    else:
        assert names["summary"]["status"] == "target_reached"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
