# Built from deploy/Dockerfile. The tag defaults to the chart's appVersion.
image:
  repository: epitaph
  tag: ""

# Required: a Secret whose key "tokens" has lines of SCOPE[,SCOPE] TOKEN.
tokensSecret: ""

# One of these is required: a Secret of type kubernetes.io/tls, or a proxy or mesh that ends TLS.
tlsSecret: ""
behindTlsProxy: false

# A Secret whose key "url" is a postgresql:// URL. Without one, a single server keeps SQLite on a
# volume.
postgresSecret: ""
replicas: 1
storage:
  size: 20Gi
  className: ""

# Further flags, such as ["--retain-age", "90d"].
extraArgs: []

resources:
  requests:
    cpu: 100m
    memory: 256Mi
