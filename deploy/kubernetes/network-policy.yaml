apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-by-default}
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: valkey}
spec:
  podSelector:
    matchLabels: {app: valkey}
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [server, worker]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: server}
spec:
  podSelector:
    matchLabels: {app: server}
  ingress:
    - ports: [{port: 7433}]
      from:
        - podSelector:
            matchLabels: {app: warm-up}
        - namespaceSelector:
            matchLabels: {opkiln/client: "true"}
    - ports: [{port: 9433}]
      from:
        - namespaceSelector:
            matchLabels: {opkiln/monitor: "true"}
