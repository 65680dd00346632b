"""From launching `echolume` to its window, and to its first filtered frame."""

import statistics
import subprocess
import sys
import time

from common import report

# The real entry point, with two of the view's signals reported. It leaves without saving its layout.
_PROGRAM = """
import os, time
from echolume.cli.main import main
from echolume.app.main_window import MainWindow

def show(window, plain_show=MainWindow.show, swaps=[]):
    view = window.ultrasound.view
    view.frameSwapped.connect(lambda: swaps.append(time.time()))
    view.drawn.connect(lambda _: (print(swaps[0], time.time(), flush=True), os._exit(0)))
    plain_show(window)

MainWindow.show = show
main([])
"""


def _start() -> list[float]:
    launched = time.time()
    printed = subprocess.run([sys.executable, "-c", _PROGRAM], stdout=subprocess.PIPE, check=True).stdout
    return [float(moment) - launched for moment in printed.split()]


def main() -> None:
    print("Starting on the simulated scanner, after a first start")
    _start()
    window, frame = map(statistics.median, zip(*(_start() for _ in range(5)), strict=True))
    report("to the window", f"{window:8.2f} s")
    report("to the first filtered frame", f"{frame:8.2f} s")


if __name__ == "__main__":
    main()
