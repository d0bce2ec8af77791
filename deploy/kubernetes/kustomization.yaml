# A Kustomize component that gives Epitaph's sidecar to every workload, and the client to each one's
# first container. A workload with the label `epitaph: "off"` is left alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

# The pod is only what the parts are copied from. The annotation keeps it out of the output.
resources: [pod.yaml]
patches:
  - target: { kind: Pod, name: shop }
    patch: |
      - op: add
        path: /metadata/annotations
        value: { config.kubernetes.io/local-config: "true" }

transformers: [transformers.yaml]
