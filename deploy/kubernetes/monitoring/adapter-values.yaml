# Values for prometheus-adapter's Helm chart.
rules:
  # Each pod's mean queue wait over the last minute. A pod that has had no job yet reports 0.
  custom:
    - seriesQuery: kiln_ready{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^kiln_ready$, as: kiln_mean_queue_wait_seconds}
      metricsQuery: >-
        sum by (<<.GroupBy>>) (rate(kiln_queue_wait_seconds_sum{<<.LabelMatchers>>}[1m]))
        / (sum by (<<.GroupBy>>) (rate(kiln_queue_wait_seconds_count{<<.LabelMatchers>>}[1m])) > 0)
        or sum by (<<.GroupBy>>) (0 * kiln_ready{<<.LabelMatchers>>})
  # Every pod reports the whole store's backlog, so a sum would count it many times.
  external:
    - seriesQuery: kiln_stored_backlog_jobs{namespace!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
      metricsQuery: max(<<.Series>>{<<.LabelMatchers>>})
