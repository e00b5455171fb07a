# For promtool. Each fault starts after the first 15 minutes.
rule_files:
  - ../../deploy/prometheus/alerts.yml
tests:
  - interval: 1m
    input_series:
      - series: up{job="opkiln"}
        values: 1+0x20 0+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnDown"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_workers{state="idle"}
        values: 2+0x20 0+0x40
      - series: opkiln_workers{state="busy"}
        values: 0+0x60
      - series: opkiln_workers{state="down"}
        values: 0+0x20 2+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnNoWorkers"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_errors_total{code="INTERNAL"}
        values: 0+0x35 1+0x25
      - series: opkiln_errors_total{code="INVALID_ARGUMENT"}
        values: 0+5x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnInternalErrors"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_worker_restarts_total{reason="crash"}
        values: 0+0x15 1+0x5 2+1x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnWorkersRestarting"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_queue_jobs{priority="waiting"}
        values: 50+0x60
      - series: opkiln_queue_jobs{priority="warm_up"}
        values: 0+0x20 40+0x40
      - series: opkiln_queue_limit_jobs
        values: 100+0x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnQueueNearlyFull"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_queue_wait_seconds_bucket{priority="waiting",le="5"}
        values: 0+10x20 200+0x40
      - series: opkiln_queue_wait_seconds_bucket{priority="waiting",le="10"}
        values: 0+10x60
      - series: opkiln_queue_wait_seconds_bucket{priority="waiting",le="+Inf"}
        values: 0+10x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnJobsWait"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_cache_writable
        values: 1+0x20 0+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnCacheNotWritable"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_cache_corruptions_total
        values: 0+0x20 1+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnCacheDamaged"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_pinned_requests{state="missing"}
        values: 0+0x15 3+0x4 3+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnPinnedKernelsMissing"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_problem{kind="queue"}
        values: 0+0x20 1+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnProblem"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_cache_removals_total
        values: 0+0x20 1+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnCacheRemoved"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_cache_usable_bytes
        values: 100+0x20 10+0x40
      - series: opkiln_cache_limit_bytes
        values: 100+0x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnDiskShort"}', value: 1}]
  - interval: 1m
    input_series:
      - series: opkiln_job_unfused_regions{user="training"}
        values: 0+0x20 3+0x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="OpkilnJobsRunUnfused"}', value: 1}]
