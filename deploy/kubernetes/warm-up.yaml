# Pins the requests in the ConfigMap `kernels`. A Job could not be applied again with another image.
apiVersion: batch/v1
kind: CronJob
metadata: {name: warm-up}
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels: {app: warm-up}
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: warm-up
              image: opkiln
              command: [opkiln, cache, pin, default, /kernels]
              args: ["--target=x86-64-v3,x86-64-v4,x86-64-v4-bf16"]
              env:
                - {name: OPKILN_SERVER, value: "dns:///server.opkiln.svc:7433"}
                - {name: OPKILN_TLS_CA, value: /etc/opkiln/ca.crt}
                - {name: OPKILN_TOKEN_FILE, value: /etc/opkiln/admin-token}
              volumeMounts:
                - {name: secrets, mountPath: /etc/opkiln, readOnly: true}
                - {name: kernels, mountPath: /kernels, readOnly: true}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - name: secrets
              projected:
                sources: [{secret: {name: admin}}]
            - {name: kernels, configMap: {name: kernels}}
