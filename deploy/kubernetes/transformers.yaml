# A chart often leaves a list null, and Kustomize would then add nothing to it, in silence. Looking
# in the list, for a field that does not exist, makes it an empty one.
apiVersion: builtin
kind: PrefixTransformer
metadata: { name: epitaph-null-lists }
prefix: unused
fieldSpecs:
  - { group: apps, path: "spec/template/spec/initContainers[]/none" }
  - { group: apps, path: "spec/template/spec/volumes[]/none" }
  - { group: apps, path: "spec/template/spec/containers[]/env[]/none" }
  - { group: apps, path: "spec/template/spec/containers[]/volumeMounts[]/none" }
  - { group: batch, path: "spec/template/spec/initContainers[]/none" }
  - { group: batch, path: "spec/template/spec/volumes[]/none" }
  - { group: batch, path: "spec/template/spec/containers[]/env[]/none" }
  - { group: batch, path: "spec/template/spec/containers[]/volumeMounts[]/none" }
  - { group: batch, path: "spec/jobTemplate/spec/template/spec/initContainers[]/none" }
  - { group: batch, path: "spec/jobTemplate/spec/template/spec/volumes[]/none" }
  - { group: batch, path: "spec/jobTemplate/spec/template/spec/containers[]/env[]/none" }
  - { group: batch, path: "spec/jobTemplate/spec/template/spec/containers[]/volumeMounts[]/none" }
---
# Copies each part of pod.yaml to where the three shapes of workload have it.
apiVersion: builtin
kind: ReplacementTransformer
metadata: { name: epitaph-parts }
replacements:
  - source: { kind: Pod, name: shop, fieldPath: "spec.initContainers.[name=epitaph]" }
    targets:
      - select: &apps { group: apps, labelSelector: epitaph!=off }
        fieldPaths: ["spec.template.spec.initContainers.[name=epitaph]"]
        options: &create { create: true }
      - select: &jobs { group: batch, kind: Job, labelSelector: epitaph!=off }
        fieldPaths: ["spec.template.spec.initContainers.[name=epitaph]"]
        options: *create
      - select: &cron { group: batch, kind: CronJob, labelSelector: epitaph!=off }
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
