apiVersion: v1
kind: Service
metadata:
  name: kiln
  labels: {app.kubernetes.io/name: kiln}
spec:
  selector: {app.kubernetes.io/name: kiln}
  ports:
    - {name: http, port: 80, targetPort: http, appProtocol: http}
