# kubectl apply -k deploy/kubernetes, once the Secret exists: see docs/reference/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml, autoscaler.yaml]
images:
  - name: kiln
    newName: registry.example.com/kiln # where you pushed the cuda target
    newTag: cuda
