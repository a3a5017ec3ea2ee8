# Prometheus alert rules for the output of `holdfast metrics`. Name this file under rule_files.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastClusterNotRunning
        expr: holdfast_cluster_running == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The daemon on {{ $labels.instance }} is paused, or has not joined its cluster."}
      - alert: HoldfastStateFolderFailing
        expr: holdfast_state_folder_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The daemon on {{ $labels.instance }} cannot write to its state folder."}
      - alert: HoldfastNodeDown
        expr: holdfast_node_up == 0 unless holdfast_node_drained == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} is down, and no one has drained it."}
      - alert: HoldfastNodeFlapping
        expr: increase(holdfast_node_failures_total[1h]) >= 3
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} has failed three times within an hour."}
      - alert: HoldfastCheckpointUnprotected
        expr: holdfast_job_checkpoint_copies < 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One node's loss would take the checkpoints of job {{ $labels.job_id }}."}
      - alert: HoldfastQueueStalled
        expr: time() - holdfast_queue_oldest_time_seconds > 86400
        labels: {severity: info}
        annotations: {summary: "A job has been in the queue for over a day."}
