# promtool test rules alerts.test.yaml
# Series have a value each minute. Each test shows which alerts fire, and that no other does.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: &firing sum by (alertname, instance, device, tenant) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="KilnAbsent"}', value: 1}]

  - name: a start, a full rate limit, bad images, one fault and a moving backlog alert nobody
    interval: 1m
    input_series:
      - &alive {series: 'kiln_build_info{job="kiln", instance="a"}', values: 1x60}
      - {series: 'up{job="another", instance="z"}', values: 0x60}
      - {series: 'kiln_ready{job="kiln", instance="a"}', values: 0x5 1x55}
      - {series: 'kiln_requests_total{job="kiln", route="/readyz", code="no_device"}', values: 0+60x60}
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="ok"}', values: 0+100x60}
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="overloaded"}', values: 0+1x60}
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="rate_limited"}', values: 0+90x60}
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="invalid_image"}', values: 0+90x60}
      - {series: 'kiln_fetches_total{job="kiln", tenant="shop", code="source_not_found"}', values: 0+90x60}
      - {series: 'kiln_queue_wait_seconds_bucket{job="kiln", route="stored", le="2.5"}', values: 0x60}
      - {series: 'kiln_queue_wait_seconds_bucket{job="kiln", route="stored", le="+Inf"}', values: 0+90x60}
      - {series: 'kiln_device_faults_total{job="kiln", instance="a", device="cuda:0"}', values: 0x10 1x50}
      - {series: 'kiln_device_ready{job="kiln", instance="a", device="cpu:0"}', values: 0x60}
      - {series: 'kiln_device_start_failures_total{job="kiln", instance="a", device="cpu:0"}', values: 0x60}
      - {series: 'kiln_store_errors_total{job="kiln", instance="a"}', values: 0x10 3x50}
      - {series: 'kiln_stored_backlog_jobs{job="kiln", instance="a"}', values: 50x60}
      - {series: 'kiln_stored_jobs_succeeded_total{job="kiln", instance="b"}', values: 0+5x60}
      - {series: 'kiln_stored_jobs_failed_total{job="kiln", instance="b"}', values: 0x60}
    promql_expr_test:
      - {expr: 'last_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: replicas and devices fail
    interval: 1m
    input_series:
      - *alive
      - {series: 'kiln_build_info{job="kiln", instance="b"}', values: 1x5 stale}
      - {series: 'up{job="kiln", instance="b"}', values: 1x5 0x30}
      - {series: 'kiln_ready{job="kiln", instance="a"}', values: 1x5 0x30}
      - {series: 'kiln_device_faults_total{job="kiln", instance="a", device="cuda:0"}', values: 0x14 0+1x15}
      - {series: 'kiln_device_ready{job="kiln", instance="a", device="cuda:1"}', values: 0x30}
      - {series: 'kiln_device_start_failures_total{job="kiln", instance="a", device="cuda:1"}', values: 0+1x30}
      - {series: 'kiln_tenant_slowed{job="kiln", instance="a", tenant="trial"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KilnReplicaDown", instance="b"}', value: 1}
          - {labels: '{alertname="KilnNotReady", instance="a"}', value: 1}
          - {labels: '{alertname="KilnDeviceFaults", instance="a", device="cuda:0"}', value: 1}
          - {labels: '{alertname="KilnDeviceCannotStart", instance="a", device="cuda:1"}', value: 1}
          - {labels: '{alertname="KilnTenantSlowed", tenant="trial"}', value: 1}

  - name: requests fail or wait
    interval: 1m
    input_series:
      - *alive
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="ok"}', values: 0+95x30}
      - {series: 'kiln_requests_total{job="kiln", route="/v1/pipeline", code="overloaded"}', values: 0+5x30}
      - {series: 'kiln_queue_wait_seconds_bucket{job="kiln", le="1"}', values: 0+80x30}
      - {series: 'kiln_queue_wait_seconds_bucket{job="kiln", le="2.5"}', values: 0+100x30}
      - {series: 'kiln_queue_wait_seconds_bucket{job="kiln", le="+Inf"}', values: 0+100x30}
      - {series: 'kiln_fetches_total{job="kiln", tenant="shop", code="ok"}', values: 0+7x30}
      - {series: 'kiln_fetches_total{job="kiln", tenant="shop", code="source_failed"}', values: 0+3x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KilnServerErrors"}', value: 1}
          - {labels: '{alertname="KilnQueueSlow"}', value: 1}
          - {labels: '{alertname="KilnSourcesFailing", tenant="shop"}', value: 1}
    alert_rule_test:
      - alertname: KilnServerErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: kiln, severity: critical}
            exp_annotations: {summary: 5% of requests fail through no fault of the client's.}

  - name: the store, a reload and the log fail
    interval: 1m
    input_series:
      - *alive
      - {series: 'kiln_store_errors_total{job="kiln", instance="a"}', values: 0+60x30}
      - {series: 'kiln_stored_backlog_jobs{job="kiln", instance="a"}', values: 7x30}
      - {series: 'kiln_stored_jobs_succeeded_total{job="kiln", instance="a"}', values: 9x30}
      - {series: 'kiln_stored_jobs_failed_total{job="kiln", instance="a"}', values: 0x30}
      - {series: 'kiln_tenants_unknown{job="kiln", instance="a"}', values: 1x30}
      - {series: 'kiln_usage_unsaved{job="kiln", instance="a"}', values: 0x10 1x20}
      - {series: 'kiln_reload_failures_total{job="kiln", instance="a"}', values: 0x10 1x20}
      - {series: 'kiln_log_dropped_lines_total{job="kiln", instance="a"}', values: 0x15 40x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KilnStoreUnavailable", instance="a"}', value: 1}
          - {labels: '{alertname="KilnTenantsUnknown", instance="a"}', value: 1}
          - {labels: '{alertname="KilnUsageUnsaved", instance="a"}', value: 1}
          - {labels: '{alertname="KilnStoredJobsStuck"}', value: 1}
          - {labels: '{alertname="KilnReloadFailed", instance="a"}', value: 1}
          - {labels: '{alertname="KilnLogLinesLost", instance="a"}', value: 1}
