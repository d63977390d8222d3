# Every sentinel reports every group, so the rules about groups fold their views
# into one alert. Give each set of sentinels a job whose name starts with "picket".

groups:
  - name: picket-groups
    rules:
      - alert: PicketMasterDown
        expr: max by (job, group) (picket_group_master_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No sentinel sees a working master in {{ $labels.group }}. "picket status" says why.

      - alert: PicketCannotFailOver
        expr: max by (job, group) (picket_group_failover_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A failover of {{ $labels.group }} would not work. "picket status" says what to do.

      - alert: PicketWritesMayBeLost
        expr: max by (job, group) (increase(picket_group_lossy_failovers_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: The master of {{ $labels.group }} came from outside its in-sync set. See "picket events".

      - alert: PicketUnprotected
        expr: avg by (job, group) (picket_group_protected) < 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No replica of {{ $labels.group }} keeps up with its master.

      - alert: PicketReplicaDown
        expr: min by (job, group) (picket_group_replicas - picket_group_replicas_up) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica of {{ $labels.group }} is down, or does not follow its master.

      - alert: PicketFrequentFailovers
        # increase() stretches its result a little. A rolling restart can take three.
        expr: max by (job, group) (increase(picket_group_failovers_total[30m])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: The master of {{ $labels.group }} keeps changing. See "picket events".

  - name: picket-cluster
    rules:
      - alert: PicketSlotsNotServed
        expr: min by (job) (picket_cluster_unserved_slots) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} slots have no serving master. "picket status" says why.'

      - alert: PicketMovesStuck
        expr: min by (job) (picket_cluster_moves_given_up + picket_cluster_waiting_moves) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Moves of slots are held up, or were given up. "picket status" says why.

  - name: picket-processes
    rules:
      - alert: PicketNoLeader
        expr: max by (job) (picket_sentinel_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The sentinels have no leader, so no group can fail over.

      - alert: PicketSentinelCutOff
        expr: picket_sentinel_voters_up < picket_sentinel_voters
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sentinel at {{ $labels.instance }} does not reach all the others.

      - alert: PicketNotScraped
        expr: up{job=~"picket.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics."

      - alert: PicketMemoryFull
        expr: picket_server_memory_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is at maxmemory, and refuses writes."

      - alert: PicketDiskFailing
        expr: picket_server_disk_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store its data. Its log says why."

      - alert: PicketRejectsClients
        expr: increase(picket_server_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns connections away. Check maxclients."
