"""An Atari 2600 that gives ale-py's frames exactly, compiled to machine code for each ROM. Start with `batch.py`.

It aims at ale-py's behaviour, quirks included, and not at the hardware's. Timings, RAM addresses and the layout of a
saved state were learned from the Arcade Learning Environment (Bellemare et al. 2013) and from Stella, which it builds
on. No code or table of theirs is here.
"""
