#!/bin/bash
# What the scripts beside this one share: a folder to work in, assertions, and a cabinet on the mock.

work=$(mktemp -d)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$work"' EXIT

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

has() { [[ $1 == *"$2"* ]] || fail "'$2' is not in:"$'\n'"$1"; }

# The rest work on the config in the current folder, with the command in the array `cabinetd`.
cabinetd=()
export CABINETD_CONFIG=cabinet.toml

until_status() {
    local status
    for _ in {1..600}; do
        status=$("${cabinetd[@]}" status --json 2>&1) && jq --exit-status "$1" <<<"$status" >/dev/null && return
        sleep 0.1
    done
    fail "gave up waiting for $1:"$'\n'"$status"$'\n'"$(<log)"
}

start_cabinet() {
    "${cabinetd[@]}" run 2>log &
    daemon=$!
    until_status '.state == "idle"'
}

press() { printf '%s\n' "$@" | socat -t 30 - UNIX-CONNECT:mock.sock >/dev/null; }

# Pays for a game, and plays it. It must be the ledger's game number $1.
play_game() {
    press 'pulse coin1 50 100' 'pulse right 50 400'
    until_status '.state == "aim"'
    press 'pulse grab 50 50'
    until_status ".state == \"idle\" and .totals.plays == $1 and .faults == []"
}

stop_cabinet() {
    kill "$daemon"
    wait "$daemon" || fail "the daemon did not stop cleanly:"$'\n'"$(<log)"
    daemon=
}
