"""A pyusb back end whose devices are emulators, so that the real seabreeze runs against them."""

import array
import errno
import itertools
import sys
from collections import defaultdict

import usb.backend
import usb.core

from emulators.ocean import COMMANDS, FRAMES, REPLIES, VENDOR

NAME = "emulated"
_ENDPOINTS = (COMMANDS, REPLIES, FRAMES)


class Descriptor:
    def __init__(self, **fields):
        self._fields = defaultdict(int, fields)

    def __getattr__(self, name):
        return self._fields[name]


class Bus(usb.backend.IBackend):
    """A device is known by its address, which is new each time that it is plugged in."""

    def __init__(self):
        self.devices, self.refusals, self._addresses = {}, {}, itertools.count(1)

    def plug(self, device):
        self.devices[address := next(self._addresses)] = device
        return address

    def _at(self, address):
        if address not in self.devices:
            raise usb.core.USBError("No such device", errno=errno.ENODEV)
        return self.devices[address]

    def enumerate_devices(self):
        return list(self.devices)

    def get_device_descriptor(self, address):
        product = self._at(address).kind.product
        return Descriptor(idVendor=VENDOR, idProduct=product, bNumConfigurations=1, bus=1, address=address)

    def get_configuration_descriptor(self, address, configuration):
        return Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, address, interface, alternative, configuration):
        if alternative:
            raise IndexError
        return Descriptor(bNumEndpoints=len(_ENDPOINTS))

    def get_endpoint_descriptor(self, address, endpoint, interface, alternative, configuration):
        return Descriptor(bEndpointAddress=_ENDPOINTS[endpoint], bmAttributes=2, wMaxPacketSize=512)

    def open_device(self, address):
        self._at(address)
        return address

    def set_configuration(self, address, value):
        if address in self.refusals:
            raise usb.core.USBError("Refused", errno=self.refusals[address])

    def reset_device(self, address):
        self._at(address).resets += 1

    def bulk_write(self, address, endpoint, interface, content, timeout_ms):
        self._at(address).command(bytes(content))
        return len(content)

    def bulk_read(self, address, endpoint, interface, buffer, timeout_ms):
        if (content := self._at(address).read(endpoint, timeout_ms / 1000)) is None:
            raise usb.core.USBTimeoutError("Operation timed out", errno=errno.ETIMEDOUT)
        if len(content) > len(buffer):
            raise usb.core.USBError("Overflow", errno=errno.EOVERFLOW)
        buffer[: len(content)] = array.array("B", content)
        return len(content)

    def _nothing(self, *_):
        pass

    close_device = claim_interface = release_interface = is_kernel_driver_active = _nothing


BUS = Bus()
sys.modules[f"usb.backend.{NAME}"] = sys.modules[__name__]


def get_backend():
    return BUS
