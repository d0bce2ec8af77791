# An application with Epitaph as its sidecar. Epitaph adds the volumes, the init container, and the
# application's two variables and one mount; the component copies those into other workloads.
# The pod meets the Pod Security level "restricted", and is Guaranteed.
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/version: "1.0"
spec:
  volumes:
    - { name: epitaph, emptyDir: {} }
    - { name: epitaph-spool, emptyDir: {} }
    # Without it the application still starts, and reports wait until it comes.
    - { name: epitaph-secret, secret: { secretName: epitaph, optional: true } }
  initContainers:
    - name: epitaph
      image: registry.example.com/epitaph:0.1.0
      restartPolicy: Always # a sidecar: it starts before the application, and stops after it
      command:
        - sh
        - -c
        # By rename, so that no process finds half a library. A failed copy holds nothing up.
        - |
          cd /run/epitaph
          cmp -s /usr/lib/libepitaph.so libepitaph.so ||
            { install /usr/lib/libepitaph.so new && mv new libepitaph.so; }
          EPITAPH_SERVICE=${EPITAPH_SERVICE:-$APP_LABEL} exec epitaph serve
      env:
        - { name: EPITAPH_SERVER, value: "epitaph.monitoring.svc:7450" }
        - { name: EPITAPH_TOKEN_FILE, value: /etc/epitaph/token }
        - { name: EPITAPH_TLS_CA, value: /etc/epitaph/ca.crt }
        - { name: EPITAPH_SOCKET, value: /run/epitaph/socket }
        - { name: EPITAPH_DIR, value: /var/spool/epitaph }
        - name: EPITAPH_SERVICE
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/name']" } }
        - name: APP_LABEL
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['app']" } }
        - name: EPITAPH_RELEASE
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/version']" } }
        - { name: EPITAPH_POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: EPITAPH_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
        - { name: EPITAPH_NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
      volumeMounts:
        - { name: epitaph, mountPath: /run/epitaph }
        - { name: epitaph-spool, mountPath: /var/spool/epitaph }
        - { name: epitaph-secret, mountPath: /etc/epitaph, readOnly: true }
      startupProbe:
        exec: { command: [test, -S, /run/epitaph/socket] }
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 30
      resources:
        requests: { cpu: 250m, memory: 256Mi }
        limits: { cpu: 250m, memory: 256Mi }
      securityContext:
        runAsUser: 65532
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
  containers:
    - name: shop
      image: registry.example.com/shop:1.0
      env:
        - { name: EPITAPH_SOCKET, value: /run/epitaph/socket }
        # The loader skips a library that it cannot load. With -agentpath, a JVM would not start.
        - { name: LD_PRELOAD, value: /run/epitaph/libepitaph.so }
      volumeMounts:
        - { name: epitaph, mountPath: /run/epitaph, readOnly: true }
      resources:
        requests: { cpu: "1", memory: 512Mi }
        limits: { cpu: "1", memory: 512Mi }
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
