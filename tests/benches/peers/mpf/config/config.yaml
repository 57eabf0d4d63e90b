#config_version=6
# As little of a claw machine as it takes: a coin slot, a start button, and one way of the joystick with its motor.

hardware:
  platform: virtual

switches:
  coin:
    number: 0
  play:
    number: 1
    tags: start
  right:
    number: 2

coils:
  motor_x:
    number: 0
    allow_enable: true
    enable_events: right_active
    disable_events: right_inactive

modes:
  - credits

credits:
  free_play: false
  switches:
    - switch: coin
      type: money
      value: 1
  pricing_tiers:
    - price: 1
      credits: 1

custom_code:
  - custom_code.wire.Wire

# It refuses to start without a playfield.
playfields:
  playfield:
    default_source_device: None
    tags: default

# No display, and nothing that leaves this machine.
bcp:
  connections: None
  servers:
    url_style:
      ip: 127.0.0.1
      port: 0

mpf:
  report_crashes: never
