# Prometheus alert rules. List this file under rule_files; docs/reference/monitoring.md explains each alert.
# What one tenant can bring on itself, such as bad images or its rate limit, pages nobody.
groups:
  - name: kiln
    rules:
      - alert: KilnAbsent
        expr: absent(kiln_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Kiln is being scraped. Check that it runs, and that Prometheus has an admin key.

      - alert: KilnReplicaDown
        expr: up == 0 and on (job, instance) last_over_time(kiln_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} no longer answers Prometheus."

      - alert: KilnNotReady
        expr: kiln_ready == 0
        for: 10m # a driver may take minutes to compile the kernels
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot run jobs. GET /v1/devices has each device's last_error."

      - alert: KilnServerErrors
        expr: |
          sum by (job) (rate(kiln_requests_total{route!~"/healthz|/readyz|/metrics",
            code=~"internal|device_fault|no_device|overloaded|store_unavailable"}[5m]))
          / sum by (job) (rate(kiln_requests_total{route!~"/healthz|/readyz|/metrics"}[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail through no fault of the client's."

      - alert: KilnQueueSlow
        expr: |
          histogram_quantile(0.9, sum by (job, le) (rate(kiln_queue_wait_seconds_bucket{route!="stored"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the jobs wait over a second for a worker. Add a replica or a device.

      - alert: KilnDeviceFaults
        expr: increase(kiln_device_faults_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} keeps losing its host process."

      - alert: KilnDeviceCannotStart
        expr: increase(kiln_device_start_failures_total[10m]) > 0 and kiln_device_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} does not start. Its jobs may be on a slower device."

      - alert: KilnTenantSlowed
        expr: max by (job, tenant) (kiln_tenant_slowed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} is slowed, because its jobs crash or hang host processes."

      - alert: KilnSourcesFailing
        expr: |
          sum by (job, tenant) (rate(kiln_fetches_total{code=~"source_failed|deadline_exceeded"}[5m]))
          / sum by (job, tenant) (rate(kiln_fetches_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The origins of {{ $labels.tenant }} fail. The log's fetch_error says how."

      - alert: KilnStoreUnavailable
        expr: increase(kiln_store_errors_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is full or out of reach. The log's store_unavailable says which."

      - alert: KilnTenantsUnknown
        expr: kiln_tenants_unknown == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has never read its store, so it serves only the tenants of its config file."

      - alert: KilnUsageUnsaved
        expr: kiln_usage_unsaved == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds usage that it cannot save. Mend the store before you restart it."

      - alert: KilnStoredJobsStuck
        expr: |
          max by (job) (min_over_time(kiln_stored_backlog_jobs[15m])) > 0
          unless sum by (job) (increase(kiln_stored_jobs_succeeded_total[15m]) + increase(kiln_stored_jobs_failed_total[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Stored jobs wait, and no replica finishes any.

      - alert: KilnReloadFailed
        expr: increase(kiln_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a config file, and kept its old keys. Run kiln check."

      - alert: KilnLogLinesLost
        expr: increase(kiln_log_dropped_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The reader of the log of {{ $labels.instance }} is too slow, and misses lines."
