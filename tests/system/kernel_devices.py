"""A GPIO chip and a USB spectrometer that are real to the kernel."""

import os
import struct
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from emulators.ocean import FRAMES, REPLIES, VENDOR

CONFIG = Path("/sys/kernel/config")


def configure(folder, **attributes):
    folder.mkdir(parents=True)
    for name, value in attributes.items():
        (folder / name).write_text(str(value))
    return folder


def forever(step):
    def loop():
        while True:
            step()

    threading.Thread(target=loop, daemon=True).start()


class Chip:
    """Line 0 is named "eye"."""

    def __init__(self):
        subprocess.run(["modprobe", "gpiosim"], check=True)
        bank = configure(CONFIG / "gpio-sim/board/bank", num_lines=16, label="header")
        configure(bank / "line0", name="eye")
        (bank.parent / "live").write_text("1")
        device, chip = (path.read_text().strip() for path in (bank.parent / "dev_name", bank / "chip_name"))
        self._folder = Path("/sys/devices/platform", device, chip)

    def high(self, line):
        return (self._folder / f"sim_gpio{line}/value").read_text().strip() == "1"

    def pull(self, line, high):
        (self._folder / f"sim_gpio{line}/pull").write_text("pull-up" if high else "pull-down")


class Gadget:
    """Serves an emulator through FunctionFS, on the dummy host controller."""

    def __init__(self, emulator):
        subprocess.run(["modprobe", "--all", "dummy_hcd", "usb_f_fs"], check=True)
        self._gadget = configure(CONFIG / "usb_gadget/ocean", idVendor=VENDOR, idProduct=emulator.kind.product)
        (configure(self._gadget / "configs/c.1") / "ocean").symlink_to(configure(self._gadget / "functions/ffs.ocean"))
        (folder := Path("/run/ocean")).mkdir()
        subprocess.run(["mount", "-t", "functionfs", "ocean", folder], check=True)
        control = os.open(folder / "ep0", os.O_RDWR)
        os.write(control, self._descriptors())
        os.write(control, struct.pack("<4I", 2, 16, 0, 0))  # no strings
        replies, frames, commands = (os.open(folder / f"ep{number}", os.O_RDWR) for number in (1, 4, 8))

        def serve(step):
            def until_reset():
                with suppress(OSError):
                    while True:
                        step()
                time.sleep(0.005)

            forever(until_reset)

        def send(endpoint, file):
            if content := emulator.read(endpoint, 10):
                os.write(file, content)

        serve(lambda: os.read(control, 48))
        serve(lambda: emulator.command(os.read(commands, 512)))
        serve(lambda: send(REPLIES, replies))
        serve(lambda: send(FRAMES, frames))

    def plug(self, plugged=True):
        (self._gadget / "UDC").write_text("dummy_udc.0" if plugged else "\n")

    @staticmethod
    def _descriptors():
        """The controller hands out addresses in its own order: 0x81 first, 0x82 fourth, and 0x01 as the fourth out."""
        addresses = [0x81, 0x82, 0x83, 0x84, 5, 6, 7, 8]
        interface = struct.pack("9B", 9, 4, 0, 0, len(addresses), 0xFF, 0, 0, 0)
        speeds = b"".join(
            interface + b"".join(struct.pack("<4BHB", 7, 5, address, 2, size, 0) for address in addresses)
            for size in (64, 512)
        )
        return struct.pack("<5I", 3, 20 + len(speeds), 3, 1 + len(addresses), 1 + len(addresses)) + speeds
