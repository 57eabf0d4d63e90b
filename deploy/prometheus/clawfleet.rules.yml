# The hub judges cabinets itself, since it knows opening hours, stock and cash boxes. These rules watch the hub, pass
# its alerts on to Alertmanager, and add what takes a history of samples.
groups:
  - name: clawfleet-hub
    rules:
      - alert: HubDown
        expr: up{job="clawfleet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The hub at {{ $labels.instance }} does not answer, or refuses the token."
      - alert: HubWithoutBroker
        expr: clawfleet_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The hub at {{ $labels.instance }} has lost its broker, and hears no cabinet."
      - alert: HubCannotStore
        expr: clawfleet_database_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The hub at {{ $labels.instance }} cannot write to its database. Its disk may be full."
      - alert: NoLeadingHub
        expr: sum(clawfleet_leading) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hub runs rollouts, commands and alerts.
      - alert: HubDropsMessages
        expr: rate(clawfleet_dropped_messages_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The hub at {{ $labels.instance }} cannot keep up. Cabinets send their ledgers again."
      - alert: WebhookBehind
        expr: clawfleet_oldest_notice_age_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: A webhook has taken no alert for 15 minutes. `clawfleet webhook` says why.

  - name: clawfleet-cabinets
    rules:
      - alert: CabinetOutOfOrder
        expr: max by (cabinet, site, kind) (clawfleet_cabinet_alert{kind=~"fault|offline"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cabinet }} earns nothing: {{ $labels.kind }}."
      - alert: CabinetNeedsAttention
        expr: max by (cabinet, site, kind) (clawfleet_cabinet_alert{kind!~"fault|offline"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} needs attention: {{ $labels.kind }}."
      - alert: CabinetSettingsDiffer
        expr: max by (cabinet, site) (clawfleet_cabinet_settings_in_sync == 0 and clawfleet_cabinet_online == 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} is online and does not run the office's settings."
      - alert: CabinetClockUnsynced
        expr: max by (cabinet, site) (clawfleet_cabinet_clock_synced == 0 and clawfleet_cabinet_online == 1)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} gets no time from the network, so its takings may be put on the wrong day."
      - alert: CabinetRejectsPulses
        expr: max by (cabinet, site) (increase(clawfleet_cabinet_rejected_pulses_total[1h])) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} rejects many pulses. Check its acceptor's pulse width, and for noise."
      - alert: CabinetCardNearlyFull
        expr: max by (cabinet, site) (clawfleet_cabinet_disk_free_bytes) < 256 * 1024 * 1024
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} has under 256 MiB free. With a full card it takes no money."
      - alert: CabinetCardSlow
        expr: histogram_quantile(0.9, sum by (cabinet, site, le) (rate(cabinet_ledger_commit_seconds_bucket[30m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cabinet }} is slow to write its ledger. Its SD card may be wearing out."
