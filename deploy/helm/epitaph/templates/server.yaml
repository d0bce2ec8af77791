{{- $sqlite := not .Values.postgresSecret }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "more than one replica needs postgresSecret" }}
{{- end }}
{{- if not (or .Values.tlsSecret .Values.behindTlsProxy) }}
{{- fail "set tlsSecret, or behindTlsProxy if a proxy ends TLS" }}
{{- end }}
apiVersion: apps/v1
kind: {{ if $sqlite }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "epitaph.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "epitaph.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "epitaph.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named epitaph would set variables that start with EPITAPH_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          command: [epitaph-server]
          args:
            # [::] is every address, of IPv4 too, also on a node without IPv6.
            - "--listen=[::]:7450"
            - "--http=[::]:7451"
            - "--metrics=[::]:7452"
            - --tokens=/etc/epitaph/tokens/tokens
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/epitaph/tls/tls.crt
            - --tls-key=/etc/epitaph/tls/tls.key
            {{- else }}
            - --behind-tls-proxy
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: EPITAPH_DB
              {{- if $sqlite }}
              value: /var/lib/epitaph/reports.db
              {{- else }}
              valueFrom:
                secretKeyRef: { name: {{ .Values.postgresSecret | quote }}, key: url }
              {{- end }}
          ports:
            - { name: grpc, containerPort: 7450 }
            - { name: dashboard, containerPort: 7451 }
            - { name: metrics, containerPort: 7452 }
          readinessProbe:
            tcpSocket: { port: grpc }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: tokens, mountPath: /etc/epitaph/tokens, readOnly: true }
            {{- if .Values.tlsSecret }}
            - { name: tls, mountPath: /etc/epitaph/tls, readOnly: true }
            {{- end }}
            {{- if $sqlite }}
            - { name: data, mountPath: /var/lib/epitaph }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: tokens
          secret: { secretName: {{ required "set tokensSecret" .Values.tokensSecret | quote }} }
        {{- if .Values.tlsSecret }}
        - name: tls
          secret: { secretName: {{ .Values.tlsSecret | quote }} }
        {{- end }}
  {{- if $sqlite }}
  serviceName: {{ .Release.Name }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.storage.size | quote }} }
  {{- end }}
