"""The television's timing. A *cycle* is the CPU's, and a *clock* is the TIA's: the time of one pixel.

Both count from the start of the frame's first line.
"""

CLOCKS_PER_CYCLE = 3
CYCLES_PER_LINE = 76
CLOCKS_PER_LINE = CLOCKS_PER_CYCLE * CYCLES_PER_LINE
HBLANK = 68  # the clocks at the start of a line, in which nothing is drawn
WIDTH = CLOCKS_PER_LINE - HBLANK
MOST_LINES_SHOWN = 256

# A frame normally ends with VSYNC. Failing that, ale-py ends it at the first TIA write from this line on.
NTSC_OVERRUN_LINE, PAL_OVERRUN_LINE = 291, 343
