apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "epitaph.labels" . | nindent 4 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {{- include "epitaph.labels" . | nindent 4 }}
  ports:
    - { name: grpc, port: 7450 }
    - { name: dashboard, port: 7451 }
    - { name: metrics, port: 7452 }
