apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: opkiln
          command: [opkiln-worker, "--queue=valkey://valkey", --worker-memory=1536MiB]
          env:
            - {name: OPKILN_QUEUE_SECRET_FILE, value: /etc/opkiln/secret}
            - {name: OPKILN_QUEUE_PASSWORD_FILE, value: /etc/opkiln/password}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: secrets, mountPath: /etc/opkiln, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          projected:
            sources: [{secret: {name: cluster}}, {secret: {name: valkey}}]
---
# It needs an adapter that offers the servers' opkiln_queue_jobs as an external metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 2
  maxReplicas: 32
  metrics:
    - type: External
      external:
        metric: {name: opkiln_queue_jobs}
        target: {type: AverageValue, averageValue: "32"}
