# docs/deploy.md says what goes into secrets/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: opkiln
resources: [namespace.yaml, valkey.yaml, server.yaml, worker.yaml, network-policy.yaml, warm-up.yaml]
images:
  - {name: opkiln, newName: opkiln, newTag: 0.2.0}
secretGenerator:
  - {name: cluster, files: [secrets/secret]}
  - {name: valkey, files: [secrets/password]}
  # Servers read these again, so a change need not restart them.
  - name: server
    files: [secrets/tls.crt, secrets/tls.key, secrets/tokens]
    options: {disableNameSuffixHash: true}
  - {name: admin, files: [secrets/ca.crt, secrets/admin-token]}
