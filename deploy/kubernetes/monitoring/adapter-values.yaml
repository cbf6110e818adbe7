# Values for prometheus-adapter's Helm chart: each pod's mean queue wait over the last minute.
# A pod that has had no job yet reports 0.
rules:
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
