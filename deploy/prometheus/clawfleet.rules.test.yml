# promtool test rules clawfleet.rules.test.yml
# Each rule has a series that must fire it, and one that must not.
rule_files: [clawfleet.rules.yml]
evaluation_interval: 1m

tests:
  - name: a hub's troubles fire once they have lasted
    interval: 1m
    input_series:
      - {series: 'up{job="clawfleet", instance="a"}', values: 1 0x30}
      - {series: 'up{job="clawfleet", instance="b"}', values: 1 0 1x30}
      - {series: 'up{job="cabinets", instance="switched-off"}', values: 0x30}
      - {series: 'clawfleet_broker_connected{instance="b"}', values: 1 0x30}
      - {series: 'clawfleet_broker_connected{instance="c"}', values: 1x30}
      - {series: 'clawfleet_database_writable{instance="b"}', values: 1x30}
      - {series: 'clawfleet_database_writable{instance="c"}', values: 1x9 0x20}
      - {series: 'clawfleet_leading{instance="b"}', values: 1x5 0x25}
      - {series: 'clawfleet_leading{instance="c"}', values: 0x30}
      - {series: 'clawfleet_dropped_messages_total{instance="b"}', values: 0+10x30}
      - {series: 'clawfleet_dropped_messages_total{instance="c"}', values: 0 500x30}
      - {series: clawfleet_oldest_notice_age_seconds, values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HubDown", instance="a"}', value: 1}
          - {labels: '{alertname="HubWithoutBroker", instance="b"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HubDown", instance="a"}', value: 1}
          - {labels: '{alertname="HubWithoutBroker", instance="b"}', value: 1}
          - {labels: '{alertname="HubCannotStore", instance="c"}', value: 1}
          - {labels: '{alertname="NoLeadingHub"}', value: 1}
          - {labels: '{alertname="HubDropsMessages", instance="b"}', value: 1}
          - {labels: '{alertname="WebhookBehind"}', value: 1}

  - name: the hub's alerts are passed on, and end when they clear
    interval: 1m
    input_series:
      - {series: 'clawfleet_cabinet_alert{cabinet="a", site="Mall", kind="fault", instance="hub"}', values: 1x3 stale}
      - {series: 'clawfleet_cabinet_alert{cabinet="b", site="Mall", kind="low_stock", instance="hub"}', values: 1x9}
    alert_rule_test:
      - alertname: CabinetOutOfOrder
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, cabinet: a, site: Mall, kind: fault}
            exp_annotations: {summary: "a earns nothing: fault."}
      - alertname: CabinetOutOfOrder
        eval_time: 5m
        exp_alerts: []
      - alertname: CabinetNeedsAttention
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, cabinet: b, site: Mall, kind: low_stock}
            exp_annotations: {summary: "b needs attention: low_stock."}

  - name: a sick cabinet fires, and neither a well one nor one that is switched off does
    interval: 1m
    input_series:
      - {series: 'clawfleet_cabinet_online{cabinet="sick"}', values: 1x70}
      - {series: 'clawfleet_cabinet_online{cabinet="well"}', values: 1x70}
      - {series: 'clawfleet_cabinet_online{cabinet="off"}', values: 0x70}
      - {series: 'clawfleet_cabinet_settings_in_sync{cabinet="sick"}', values: 0x70}
      - {series: 'clawfleet_cabinet_settings_in_sync{cabinet="well"}', values: 1x50 0x20}
      - {series: 'clawfleet_cabinet_settings_in_sync{cabinet="off"}', values: 0x70}
      - {series: 'clawfleet_cabinet_clock_synced{cabinet="sick"}', values: 0x70}
      - {series: 'clawfleet_cabinet_clock_synced{cabinet="well"}', values: 0x5 1x65}
      - {series: 'clawfleet_cabinet_clock_synced{cabinet="off"}', values: 0x70}
      - {series: 'clawfleet_cabinet_rejected_pulses_total{cabinet="sick"}', values: 0+1x70}
      - {series: 'clawfleet_cabinet_rejected_pulses_total{cabinet="well"}', values: 900x30 905x40}
      - {series: 'clawfleet_cabinet_disk_free_bytes{cabinet="sick"}', values: 100000000x70}
      - {series: 'clawfleet_cabinet_disk_free_bytes{cabinet="well"}', values: 900000000x70}
      - {series: 'cabinet_ledger_commit_seconds_bucket{cabinet="sick", le="0.1"}', values: 0+5x70}
      - {series: 'cabinet_ledger_commit_seconds_bucket{cabinet="sick", le="1"}', values: 0+10x70}
      - {series: 'cabinet_ledger_commit_seconds_bucket{cabinet="sick", le="+Inf"}', values: 0+10x70}
      - {series: 'cabinet_ledger_commit_seconds_bucket{cabinet="well", le="0.1"}', values: 0+10x70}
      - {series: 'cabinet_ledger_commit_seconds_bucket{cabinet="well", le="+Inf"}', values: 0+10x70}
    promql_expr_test:
      - expr: count by (alertname, cabinet) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="CabinetSettingsDiffer", cabinet="sick"}', value: 1}
          - {labels: '{alertname="CabinetClockUnsynced", cabinet="sick"}', value: 1}
          - {labels: '{alertname="CabinetRejectsPulses", cabinet="sick"}', value: 1}
          - {labels: '{alertname="CabinetCardNearlyFull", cabinet="sick"}', value: 1}
          - {labels: '{alertname="CabinetCardSlow", cabinet="sick"}', value: 1}
