"""Wires Mission Pinball Framework's virtual switch and coil to the socket on standard input."""

import os
from collections.abc import Callable

from mpf.core.custom_code import CustomCode

SOCKET = 0


def announcing(line: bytes, command: Callable[..., None]) -> Callable[..., None]:
    """The same command to the hardware, which then also sends a line."""

    def announced(*settings: object) -> None:
        command(*settings)
        os.write(SOCKET, line)

    return announced


class Wire(CustomCode):  # type: ignore[misc]
    def on_load(self) -> None:
        self.waiting = self.machine.events.add_handler("mode_attract_started", self.connect)

    def connect(self, **kwargs: object) -> None:
        self.machine.events.remove_handler_by_key(self.waiting)
        motor = self.machine.coils["motor_x"].hw_driver
        motor.enable = announcing(b"motor_x 1\n", motor.enable)
        motor.disable = announcing(b"motor_x 0\n", motor.disable)
        self.joystick = self.machine.switches["right"]
        self.machine.clock.loop.add_reader(SOCKET, self.take_step)
        os.write(SOCKET, b"ready\n")

    def take_step(self) -> None:
        step = os.read(SOCKET, 64)
        if not step:
            raise SystemExit
        self.machine.switch_controller.process_switch_obj(self.joystick, step == b"on right\n", logical=True)
