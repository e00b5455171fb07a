apiVersion: apps/v1
kind: StatefulSet
metadata: {name: server}
spec:
  serviceName: server
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: server}
      containers:
        - name: server
          image: opkiln
          command: [opkiln-server]
          args:
            - --queue=valkey://valkey
            - --workers=1
            - --cache-dir=/var/lib/opkiln/cache
            - --cache-size=10GiB
            - --listen=0.0.0.0:7433
            - --tls-cert=/etc/opkiln/tls.crt
            - --tls-key=/etc/opkiln/tls.key
            - --token-file=/etc/opkiln/tokens
            - --metrics=0.0.0.0:9433
            - --insecure-metrics
          env:
            - {name: OPKILN_QUEUE_SECRET_FILE, value: /etc/opkiln/secret}
            - {name: OPKILN_QUEUE_PASSWORD_FILE, value: /etc/opkiln/password}
          ports:
            - {name: grpc, containerPort: 7433}
            - {name: metrics, containerPort: 9433}
          # Kubernetes's gRPC probe cannot use TLS.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: secrets, mountPath: /etc/opkiln, readOnly: true}
            - {name: cache, mountPath: /var/lib/opkiln}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          projected:
            sources: [{secret: {name: cluster}}, {secret: {name: valkey}}, {secret: {name: server}}]
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 14Gi}
---
# Headless, so that clients see every replica and balance among them.
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  clusterIP: None
  selector: {app: server}
  ports:
    - {name: grpc, port: 7433}
    - {name: metrics, port: 9433}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: server}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: server}
