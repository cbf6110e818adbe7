# The metrics come from Prometheus through its adapter: see monitoring/.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kiln
  labels: {app.kubernetes.io/name: kiln}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: kiln}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: kiln_mean_queue_wait_seconds}
        target: {type: AverageValue, averageValue: 20m} # 20 ms
    # Stored jobs wait in the store, where the queue's wait does not show them.
    - type: External
      external:
        metric: {name: kiln_stored_backlog_jobs}
        target: {type: AverageValue, averageValue: "100"} # for each pod
  # The wait is near zero below capacity and soars above it, so move in small steps.
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 60}]
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
