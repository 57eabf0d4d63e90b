"""The usual home-made controller, on mock pins that are wired to the socket on standard input.

Its arguments are the broker's port on loopback, and the database's path.
"""

import os
import sqlite3
import sys

from gpiozero import Button, Motor
from gpiozero.pins.mock import MockFactory, MockPWMPin
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

SOCKET = 0


def main(port: int, path: str) -> None:
    takings = sqlite3.connect(path)
    takings.execute("CREATE TABLE IF NOT EXISTS coins (time REAL, amount INTEGER)")
    office = Client(CallbackAPIVersion.VERSION2)
    office.connect("127.0.0.1", port)
    office.loop_start()

    pins = MockFactory(pin_class=MockPWMPin)
    joystick = Button(5, pin_factory=pins)
    motor = Motor(12, 13, pin_factory=pins)

    def run() -> None:
        motor.forward()
        os.write(SOCKET, b"motor_x 1\n")

    def halt() -> None:
        motor.stop()
        os.write(SOCKET, b"motor_x 0\n")

    joystick.when_pressed = run
    joystick.when_released = halt
    contact = joystick.pin
    os.write(SOCKET, b"ready\n")
    while step := os.read(SOCKET, 64):
        if step == b"on right\n":
            contact.drive_low()
        else:
            contact.drive_high()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
