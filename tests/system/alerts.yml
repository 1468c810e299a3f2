# For `promtool test rules`: each alert fires for the node that is ill, and none for the other.
rule_files:
  - ../../conf/prometheus-alerts.yml
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - { series: 'tidynode_config_valid{instance="ill"}', values: "0x90" }
      - { series: 'tidynode_config_valid{instance="well"}', values: "1x90" }
      - { series: 'tidynode_enforcing{instance="ill"}', values: "1x90" }
      - { series: 'tidynode_enforcing{instance="well"}', values: "1x90" }
      - { series: 'tidynode_faults{instance="ill"}', values: "1x90" }
      - { series: 'tidynode_faults{instance="well"}', values: "1x3 0x87" }
      - { series: 'tidynode_owed_cleanups{instance="ill"}', values: "1x90" }
      - { series: 'tidynode_owed_cleanups{instance="well"}', values: "0x80 1x10" }
      - { series: 'tidynode_trash_entries{instance="ill"}', values: "1x90" }
      - { series: 'tidynode_trash_entries{instance="well"}', values: "0x80 9x10" }
      - { series: 'tidynode_runs_total{instance="ill",program="epilog",result="failed"}', values: "0+1x90" }
      - { series: 'tidynode_runs_total{instance="well",program="epilog",result="failed"}', values: "7x90" }
      - { series: 'tidynode_run_duration_seconds_count{instance="ill",program="epilog"}', values: "0+1x90" }
      - { series: 'tidynode_run_duration_seconds_count{instance="well",program="epilog"}', values: "0+1x90" }
      - { series: 'tidynode_run_duration_seconds_sum{instance="ill",program="epilog"}', values: "0+30x90" }
      - { series: 'tidynode_run_duration_seconds_sum{instance="well",program="epilog"}', values: "0+2x90" }
      - { series: 'tidynode_last_run_timestamp_seconds{instance="ill",program="check"}', values: "60x90" }
      - { series: 'tidynode_last_run_timestamp_seconds{instance="well",program="check"}', values: "0+300x90" }
      - { series: 'tidynode_check_failed{instance="ill",check="load",on_failure="warn"}', values: "1x90" }
      - { series: 'tidynode_check_failed{instance="well",check="load",on_failure="warn"}', values: "0x82 1x8" }
      - { series: 'tidynode_check_repairs_total{instance="ill",check="process munged"}', values: "0+1x90" }
      - { series: 'tidynode_check_repairs_total{instance="well",check="process munged"}', values: "7x50 8x40" }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - { labels: '{instance="ill"}', value: 9 }
