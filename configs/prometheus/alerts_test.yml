# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: one sentinel's view raises nothing about a group, and nor does a short fault or a restart
    interval: 1m
    input_series:
      - {series: 'picket_group_master_up{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_master_up{group="g",instance="b"}', values: 1x19 0}
      - {series: 'picket_group_failover_ready{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_failover_ready{group="g",instance="b"}', values: 1x17 0x2}
      - {series: 'picket_group_protected{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_protected{group="g",instance="b"}', values: 1x20}
      - {series: 'picket_group_replicas{group="g",instance="a"}', values: 2x20}
      - {series: 'picket_group_replicas{group="g",instance="b"}', values: 2x20}
      - {series: 'picket_group_replicas_up{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_replicas_up{group="g",instance="b"}', values: 2x20}
      - {series: 'picket_group_failovers_total{group="g",instance="a"}', values: 0x17 1 2 3}
      - {series: 'picket_group_failovers_total{group="g",instance="b"}', values: 0x17 1 2 3}
      - {series: 'picket_group_lossy_failovers_total{group="g",instance="a"}', values: 1x10 0x9}
      - {series: 'picket_sentinel_has_leader{instance="a"}', values: 0x20}
      - {series: 'picket_sentinel_has_leader{instance="b"}', values: 1x20}
      - {series: 'picket_sentinel_voters{instance="b"}', values: 3x20}
      - {series: 'picket_sentinel_voters_up{instance="b"}', values: 3x17 2x2}
      - {series: 'picket_server_memory_full{instance="c"}', values: 0x20}
      - {series: 'picket_server_disk_failing{instance="c"}', values: 0x20}
      - {series: 'picket_server_rejected_connections_total{instance="c"}', values: 7x20}
      - {series: 'up{job="other"}', values: 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: each lasting fault raises one alert
    interval: 1m
    input_series:
      - {series: 'picket_group_master_up{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_master_up{group="g",instance="b"}', values: 0x20}
      - {series: 'picket_group_failover_ready{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_protected{group="g",instance="a"}', values: 0x20}
      - {series: 'picket_group_replicas{group="g",instance="a"}', values: 2x20}
      - {series: 'picket_group_replicas_up{group="g",instance="a"}', values: 1x20}
      - {series: 'picket_group_failovers_total{group="g",instance="a"}', values: 0x16 1 2 3 4}
      - {series: 'picket_group_lossy_failovers_total{group="g",instance="a"}', values: 0x10 1x9}
      - {series: 'picket_sentinel_has_leader{instance="a"}', values: 0x20}
      - {series: 'picket_sentinel_voters{instance="a"}', values: 3x20}
      - {series: 'picket_sentinel_voters_up{instance="a"}', values: 1x20}
      - {series: 'picket_cluster_unserved_slots{instance="a"}', values: 5461x20}
      - {series: 'picket_cluster_moves_given_up{instance="a"}', values: 1x20}
      - {series: 'picket_cluster_waiting_moves{instance="a"}', values: 0x20}
      - {series: 'picket_server_memory_full{instance="c"}', values: 1x20}
      - {series: 'picket_server_disk_failing{instance="c"}', values: 1x20}
      - {series: 'picket_server_rejected_connections_total{instance="c"}', values: 0+1x20}
      - {series: 'up{job="picket-server"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PicketMasterDown"}', value: 1}
          - {labels: '{alertname="PicketCannotFailOver"}', value: 1}
          - {labels: '{alertname="PicketWritesMayBeLost"}', value: 1}
          - {labels: '{alertname="PicketUnprotected"}', value: 1}
          - {labels: '{alertname="PicketReplicaDown"}', value: 1}
          - {labels: '{alertname="PicketFrequentFailovers"}', value: 1}
          - {labels: '{alertname="PicketSlotsNotServed"}', value: 1}
          - {labels: '{alertname="PicketMovesStuck"}', value: 1}
          - {labels: '{alertname="PicketNoLeader"}', value: 1}
          - {labels: '{alertname="PicketSentinelCutOff"}', value: 1}
          - {labels: '{alertname="PicketNotScraped"}', value: 1}
          - {labels: '{alertname="PicketMemoryFull"}', value: 1}
          - {labels: '{alertname="PicketDiskFailing"}', value: 1}
          - {labels: '{alertname="PicketRejectsClients"}', value: 1}
    alert_rule_test:
      - alertname: PicketMasterDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {group: g, severity: critical}
            exp_annotations: {summary: No sentinel sees a working master in g. "picket status" says why.}
