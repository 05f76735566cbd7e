"""Where a stream of images goes: a video file or a window."""

import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from PIL import Image

from async_rl.errors import BadInput, RunFailed

_CODECS: dict[str, dict[str, Any]] = {
    ".mp4": {"codec": "libx264"},
    # A palette for each image: one for the whole film would hold all of it in memory.
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "quality": None,
        "output_params": ["-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"],
    },
}


def write_video(images: Iterator[np.ndarray], path: Path, per_second: float) -> None:
    if path.suffix.lower() not in _CODECS:
        raise BadInput(f"--video: {path} should end in .mp4 or .gif")
    first = next(images)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")  # fails here, with the reason, if it is going to fail in ffmpeg
    size = first.shape[1::-1]
    writer = imageio_ffmpeg.write_frames(
        str(path.resolve()), size, fps=per_second, ffmpeg_log_level="error", **_CODECS[path.suffix.lower()]
    )
    writer.send(None)
    try:
        for image in chain([first], images):
            writer.send(image)
    finally:
        writer.close()
    if not path.stat().st_size:
        raise RunFailed(f"ffmpeg wrote nothing to {path}")


def show_window(images: Iterator[np.ndarray], title: str, per_second: float) -> None:
    """Plays until the images end or the window is closed."""
    try:
        import tkinter  # not every Python has it

        from PIL import ImageTk

        window = tkinter.Tk()
    except Exception as error:
        raise BadInput(f"cannot open a window ({error}); use --video FILE") from error
    window.title(title)
    label = tkinter.Label(window, borderwidth=0)
    label.pack()
    closed = tkinter.BooleanVar(window)
    window.protocol("WM_DELETE_WINDOW", lambda: closed.set(True))
    window.bind("<Escape>", lambda _: closed.set(True))
    due = time.monotonic()
    for image in images:
        photo = ImageTk.PhotoImage(Image.fromarray(image))
        label.configure(image=photo)
        window.update()
        if closed.get():
            break
        due = max(due + 1 / per_second, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))
    window.destroy()
