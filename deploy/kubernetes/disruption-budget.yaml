apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kiln
  labels: {app.kubernetes.io/name: kiln}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kiln}
