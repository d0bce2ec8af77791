# An application with Epitaph as its sidecar. Epitaph adds the volumes, the init container, and the
# application's two variables and one mount. Neither container needs a privilege, the other's uid or
# a shared process namespace.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  volumes:
    - { name: epitaph, emptyDir: {} }
    - { name: epitaph-spool, emptyDir: {} }
  initContainers:
    - name: epitaph
      image: epitaph:0.1.0
      restartPolicy: Always # a sidecar: it starts before the application, and stops after it
      command:
        - sh
        - -c
        # Unlike cp, install never overwrites a library that is in use.
        - install /usr/lib/libepitaph.so /run/epitaph && exec epitaph serve
      env:
        - { name: EPITAPH_SOCKET, value: /run/epitaph/socket }
        - { name: EPITAPH_DIR, value: /var/spool/epitaph }
        - { name: EPITAPH_SERVER, value: "epitaph.monitoring.svc:7450" }
        - { name: EPITAPH_TOKEN, valueFrom: { secretKeyRef: { name: epitaph-ingest, key: token } } }
      volumeMounts:
        - { name: epitaph, mountPath: /run/epitaph }
        - { name: epitaph-spool, mountPath: /var/spool/epitaph }
      startupProbe:
        exec: { command: [test, -S, /run/epitaph/socket] }
        periodSeconds: 1
        failureThreshold: 30
      securityContext:
        runAsUser: 65532
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
  containers:
    - name: shop
      image: shop:1.0
      env:
        - { name: EPITAPH_SOCKET, value: /run/epitaph/socket }
        # On a read-only root, HotSpot has nowhere else to write hs_err.
        - name: JAVA_TOOL_OPTIONS
          value: -agentpath:/run/epitaph/libepitaph.so -XX:ErrorFile=/run/epitaph/hs_err_%p.log
      volumeMounts:
        - { name: epitaph, mountPath: /run/epitaph }
      securityContext:
        runAsUser: 1000
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
