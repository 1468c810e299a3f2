# Alert rules for the metrics in tidynode(8). Add this file to rule_files in prometheus.yml.
groups:
  - name: tidynode
    rules:
      - alert: TidynodeConfigInvalid
        expr: tidynode_config_valid == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cleans nothing up: run tidynode config there"

      - alert: TidynodeFault
        expr: tidynode_faults > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is out of service: run tidynode status there"

      # A check that drains shows as a fault. One that only warns shows nowhere else.
      - alert: TidynodeCheckFailing
        expr: tidynode_check_failed{on_failure="warn"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} fails the check {{ $labels.check }}"

      - alert: TidynodeRepairedOften
        expr: increase(tidynode_check_repairs_total[6h]) >= 3
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.check }} keeps needing its repair on {{ $labels.instance }}"

      - alert: TidynodeCleanupOwed
        expr: tidynode_owed_cleanups > 0 and tidynode_enforcing == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot finish a cleanup: run tidynode status there"

      - alert: TidynodeTrashNotEmptied
        expr: tidynode_trash_entries > 0
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "The reaper on {{ $labels.instance }} does not keep up"

      - alert: TidynodeHooksFailing
        expr: increase(tidynode_runs_total{program=~"prolog|epilog",result="failed"}[1h]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.program }} keeps failing on {{ $labels.instance }}"

      - alert: TidynodeEpilogSlow
        expr: >-
          increase(tidynode_run_duration_seconds_sum{program="epilog"}[1h])
          / increase(tidynode_run_duration_seconds_count{program="epilog"}[1h]) > 15
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} is slow to return after jobs"

      - alert: TidynodeCheckNotRunning
        expr: time() - tidynode_last_run_timestamp_seconds{program="check"} > 3600
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "No periodic check runs on {{ $labels.instance }}: run tidynode doctor there"
