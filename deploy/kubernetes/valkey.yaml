# One instance with no volume: all that it holds can be made again.
apiVersion: apps/v1
kind: Deployment
metadata: {name: valkey}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: valkey}
  template:
    metadata:
      labels: {app: valkey}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9
          # The password goes through standard input, and so stays off the command line.
          command: [sh, -c]
          args:
            - |
              exec valkey-server - --save '' <<EOF
              requirepass $(cat /etc/opkiln/password)
              EOF
          ports: [{containerPort: 6379}]
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: secrets, mountPath: /etc/opkiln, readOnly: true}
            - {name: scratch, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          projected:
            sources: [{secret: {name: valkey}}]
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: valkey}
spec:
  selector: {app: valkey}
  ports: [{port: 6379}]
