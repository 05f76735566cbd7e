"""Where a stream of images goes: a video file or a window."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from subprocess import PIPE

import imageio_ffmpeg
import numpy as np
from PIL import Image

from async_rl.errors import BadInput, RunFailed
from async_rl.storage.atomic import replacing

_FORMATS = {
    ".mp4": ["-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "25", "-f", "mp4"],
    # A palette for each image: one for the whole film would hold all of it in memory.
    ".gif": ["-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none", "-f", "gif"],
}


def write_video(images: Iterator[np.ndarray], path: Path, per_second: float) -> None:
    """ffmpeg is run directly, since imageio's writer does not notice when it fails."""
    if path.suffix.lower() not in _FORMATS:
        raise BadInput(f"--video: {path} should end in .mp4 or .gif")
    first = next(images)
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {per_second} -i -".split()
    with replacing(path) as file:
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", *source, *_FORMATS[path.suffix.lower()]]
        with subprocess.Popen([*command, f"file:{file.name}"], stdin=PIPE, stderr=PIPE, bufsize=0) as ffmpeg:
            assert ffmpeg.stdin
            with suppress(BrokenPipeError):
                for image in chain([first], images):
                    ffmpeg.stdin.write(np.ascontiguousarray(image).data)
            errors = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if ffmpeg.returncode or errors:
            cause = errors.partition("\n")[0] or f"ffmpeg ended with {ffmpeg.returncode}"
            raise RunFailed(f"cannot write {path}: {cause}")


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
