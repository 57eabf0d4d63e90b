#!/bin/sh
# `clawfleet card` puts this script on a card, and cloud-init starts it at every boot until the cabinet has its config.
# Each step can be repeated, so a power cut loses nothing. It never writes to the boot partition.
set -eu

card=$(dirname "$0")
[ ! -e /etc/cabinetd/cabinet.toml ] || exit 0

for connection in "$card"/*.nmconnection; do
    [ ! -e "$connection" ] || install -D -m 600 -t /etc/NetworkManager/system-connections "$connection"
done
# Without these, a cable still works.
[ ! -e "$card/wifi-country" ] || raspi-config nonint do_wifi_country "$(cat "$card/wifi-country")" || true
nmcli connection reload || true

if [ "$(dpkg-query --show --showformat='${Status}' cabinetd 2>/dev/null)" != 'install ok installed' ]; then
    export DEBIAN_FRONTEND=noninteractive
    dpkg --configure --pending || true
    dpkg --install "$card/cabinetd.deb"
fi

install -d -m 750 -o cabinetd -g cabinetd /etc/cabinetd
for file in "$card/claim.json" "$card/rules.toml"; do
    [ ! -e "$file" ] || install -m 640 -o cabinetd -g cabinetd -t /etc/cabinetd "$file"
done
sync
systemctl start --no-block cabinetd-claim.service
