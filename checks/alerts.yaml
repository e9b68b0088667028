# For `promtool test rules`. A sample a minute. The namespace `well` must set off nothing.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{namespace="well", job="saga-worker", pod="w0"}', values: 1 1 0 0 1+0x40}
      - {series: 'saga_ready{namespace="well", pod="w0"}', values: 1 1 stale _ 0 0 0 1+0x40}
      - {series: 'up{namespace="well", job="saga-mirror", pod="m0"}', values: 1+0x40}
      - {series: 'saga_mirror_leading{namespace="well", pod="m0"}', values: 0+0x40}
      - {series: 'saga_mirror_leading{namespace="well", pod="m1"}', values: 1+0x40}
      - {series: 'saga_mirror_lag_seconds{namespace="well"}', values: 900 900 900 1+0x40}
      - {series: 'saga_lag_records{namespace="well"}', values: 9000000-100000x40}
      - {series: 'saga_horizon_age_seconds{namespace="well"}', values: 0 90 0+0x40}
      - {series: 'saga_instances{namespace="well", saga="s", status="running"}', values: 9+0x40}
      - {series: 'saga_instances{namespace="well", saga="s", status="suspended"}', values: 0+0x40}
      - {series: 'saga_dead_letters_total{namespace="well", reason="skipped"}', values: 1+1x40}
      - {series: 'saga_dead_letters_total{namespace="well", reason="unreadable"}', values: 3+0x40}

      - {series: 'up{namespace="gone", job="saga-worker", pod="w0"}', values: 1 1 stale}

      - {series: 'up{namespace="ill", job="saga-worker", pod="w0"}', values: 1+0x40}
      - {series: 'up{namespace="ill", job="saga-worker", pod="crashing"}', values: 0+0x40}
      - {series: 'saga_ready{namespace="ill", pod="w0"}', values: 0+0x40}
      - {series: 'up{namespace="ill", job="saga-mirror", pod="m0"}', values: 1+0x40}
      - {series: 'saga_mirror_leading{namespace="ill", pod="m0"}', values: 0+0x40}
      - {series: 'saga_mirror_lag_seconds{namespace="ill"}', values: 0+60x40}
      - {series: 'saga_lag_records{namespace="ill"}', values: 200000+0x40}
      - {series: 'saga_horizon_age_seconds{namespace="ill"}', values: 0+60x40}
      - {series: 'saga_instances{namespace="ill", saga="s", status="suspended"}', values: 1+0x40}
      - {series: 'saga_dead_letters_total{namespace="ill", reason="unreadable"}', values: 3+0x20 4+0x20}
      - {series: 'saga_dead_letters_total{namespace="ill", reason="never-started"}', values: _x25 1+0x15}
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="SagaNoWorkers", namespace="gone"}', value: 1}
          - {labels: '{alertname="SagaWorkerWaits", namespace="ill"}', value: 2}
          - {labels: '{alertname="SagaLagGrows", namespace="ill"}', value: 1}
          - {labels: '{alertname="SagaTimeoutsHeldBack", namespace="ill"}', value: 1}
          - {labels: '{alertname="SagaInstancesSuspended", namespace="ill"}', value: 1}
          - {labels: '{alertname="SagaDeadLetters", namespace="ill"}', value: 2}
          - {labels: '{alertname="SagaMirrorAway", namespace="ill"}', value: 1}
          - {labels: '{alertname="SagaMirrorBehind", namespace="ill"}', value: 1}
      - eval_time: 30m
        expr: count_over_time(ALERTS{alertstate="firing", namespace="well", alertname!="SagaDeadLetters"}[30m])
        exp_samples: []
