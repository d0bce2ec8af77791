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

replacements:
  - source: { kind: Pod, name: shop, fieldPath: "spec.initContainers.[name=epitaph]" }
    targets:
      - select: &apps { group: apps, labelSelector: epitaph!=off }
        fieldPaths: ["spec.template.spec.initContainers.[name=epitaph]"]
        options: &create { create: true }
      - select: &jobs { kind: Job, labelSelector: epitaph!=off }
        fieldPaths: ["spec.template.spec.initContainers.[name=epitaph]"]
        options: *create
      - select: &cron { kind: CronJob, labelSelector: epitaph!=off }
        fieldPaths: ["spec.jobTemplate.spec.template.spec.initContainers.[name=epitaph]"]
        options: *create
  - source: { kind: Pod, name: shop, fieldPath: "spec.volumes.[name=epitaph]" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph]"]
        options: *create
      - select: *jobs
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph]"]
        options: *create
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.volumes.[name=epitaph]"]
        options: *create
  - source: { kind: Pod, name: shop, fieldPath: "spec.volumes.[name=epitaph-spool]" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph-spool]"]
        options: *create
      - select: *jobs
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph-spool]"]
        options: *create
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.volumes.[name=epitaph-spool]"]
        options: *create
  - source: { kind: Pod, name: shop, fieldPath: "spec.volumes.[name=epitaph-secret]" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph-secret]"]
        options: *create
      - select: *jobs
        fieldPaths: ["spec.template.spec.volumes.[name=epitaph-secret]"]
        options: *create
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.volumes.[name=epitaph-secret]"]
        options: *create
  - source: { kind: Pod, name: shop, fieldPath: "spec.containers.0.volumeMounts.[name=epitaph]" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.containers.0.volumeMounts.[name=epitaph]"]
        options: *create
      - select: *jobs
        fieldPaths: ["spec.template.spec.containers.0.volumeMounts.[name=epitaph]"]
        options: *create
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.containers.0.volumeMounts.[name=epitaph]"]
        options: *create
  - source: { kind: Pod, name: shop, fieldPath: "spec.containers.0.env.[name=EPITAPH_SOCKET]" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.containers.0.env.[name=EPITAPH_SOCKET]"]
        options: *create
      - select: *jobs
        fieldPaths: ["spec.template.spec.containers.0.env.[name=EPITAPH_SOCKET]"]
        options: *create
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.containers.0.env.[name=EPITAPH_SOCKET]"]
        options: *create
  # After any library that the workload preloads already.
  - source: { kind: Pod, name: shop, fieldPath: "spec.containers.0.env.[name=LD_PRELOAD].value" }
    targets:
      - select: *apps
        fieldPaths: ["spec.template.spec.containers.0.env.[name=LD_PRELOAD].value"]
        options: &append { create: true, delimiter: ":", index: 99 }
      - select: *jobs
        fieldPaths: ["spec.template.spec.containers.0.env.[name=LD_PRELOAD].value"]
        options: *append
      - select: *cron
        fieldPaths: ["spec.jobTemplate.spec.template.spec.containers.0.env.[name=LD_PRELOAD].value"]
        options: *append
