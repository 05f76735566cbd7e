"""ale-py's colours. It does not give them out, so it is shown a ROM of ours that draws them all."""

import tempfile
from pathlib import Path

import numpy as np

from async_rl.emulator.reference import load_rom

_NTSC_LINES, _PAL_LINES = 262, 312  # ale-py tells the two apart by their number


def _test_card(lines: int) -> bytes:
    """Each line has the next colour. Every other frame is a line longer, which on PAL gives the odd colours."""
    code = [
        "A9 02  85 00  85 02  85 02  85 02",  # VSYNC, for three lines
        f"A9 00  85 00  85 01  A2 {(lines - 4) // 2:02X}",  # no VSYNC and no VBLANK; X counts pairs of lines
        "85 09  85 02  18  69 02",  # COLUBK, WSYNC, and on to the next colour
        "85 09  85 02  69 02  CA  D0 F0",  # the same again, and round the loop
        "85 02  C8  98  4A  90 D7",  # a last line; Y counts frames, and an even one starts over
        "85 02  4C 00 F0",  # an odd one has a line more
    ]
    return bytes.fromhex(" ".join(code)).ljust(4092, b"\xea") + b"\x00\xf0\x00\xf0"


def brightness_ranks(palette: np.ndarray) -> np.ndarray:
    """A byte for each colour, of which the higher is the brighter, and which still tells all colours apart."""
    return palette[:, 3].argsort(kind="stable").argsort().astype(np.uint8)


def read_palette(pal: bool) -> np.ndarray:
    """For each of 256 colours: red, green, blue and grey."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "boxing.bin")  # ale-py loads only what is named after a game, and this one has no menu
        path.write_bytes(_test_card(_PAL_LINES if pal else _NTSC_LINES))
        ale = load_rom(path)
    palette = np.zeros((256, 4), np.uint8)
    for _ in range(2):
        ale.setRAM(0x10, 0x99)  # time on its clock, or the game would be over
        ale.act(0)
        palette[ale.getScreen()] = np.dstack([ale.getScreenRGB(), ale.getScreenGrayscale()])
    return palette
