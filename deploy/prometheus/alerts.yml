groups:
  - name: opkiln
    rules:
      - alert: OpkilnDown
        expr: up{job="opkiln"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server does not answer, so jobs run unfused.
      - alert: OpkilnNoWorkers
        expr: >-
          sum without (state) (opkiln_workers{state!="down"}) == 0 unless opkiln_cluster_workers > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker starts, so only hits are served. The server's log says why.
      - alert: OpkilnInternalErrors
        expr: increase(opkiln_errors_total{code="INTERNAL"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The compiler failed on a request. The server's log has its id.
      - alert: OpkilnWorkersRestarting
        expr: sum without (reason) (increase(opkiln_worker_restarts_total[10m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Workers crash or time out. Check --worker-memory and --compile-timeout.
      - alert: OpkilnQueueNearlyFull
        expr: sum without (priority) (opkiln_queue_jobs) > 0.8 * opkiln_queue_limit_jobs
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests will soon be refused. Raise --workers.
      - alert: OpkilnJobsWait
        expr: >-
          histogram_quantile(0.9, rate(opkiln_queue_wait_seconds_bucket{priority="waiting"}[5m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Training jobs wait over 5 s for a worker. Raise --workers, or warm the cache.
      - alert: OpkilnCacheNotWritable
        expr: opkiln_cache_writable == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: New kernels are kept only in memory. `opkiln cache stats` says why.
      - alert: OpkilnCacheDamaged
        expr: increase(opkiln_cache_corruptions_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Entries were damaged. Run `opkiln cache verify`, and check the disk.
      - alert: OpkilnPinnedKernelsMissing
        expr: opkiln_pinned_requests{state="missing"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pinned set cannot be rebuilt. The server's log says why.
      - alert: OpkilnProblem
        expr: opkiln_problem{kind!="cache"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The server has a problem of kind {{ $labels.kind }}. `opkiln status` says what.
      - alert: OpkilnCacheRemoved
        expr: increase(opkiln_cache_removals_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Something removed the cache's files. Keep cleaners away from --cache-dir.
      - alert: OpkilnDiskShort
        expr: opkiln_cache_usable_bytes < 0.5 * opkiln_cache_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk has room for under half of --cache-size, so kernels are evicted early.
      - alert: OpkilnJobsRunUnfused
        expr: opkiln_job_unfused_regions > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs of {{ $labels.user }} fall back to ATen. `opkiln jobs` says which, and why.
