image:
  # No image is published: build deploy/Dockerfile and push it to your own registry.
  repository: dbtriage
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The text of dbtriage.toml; give it with --set-file config=dbtriage.toml. It goes into a ConfigMap, so keep passwords
# in the secrets below. A change restarts nothing.
config: ""

# Each key of these Secrets becomes a file beside dbtriage.toml, as for password_file = "orders.password".
existingSecrets: []
# The same, for a Secret that the chart makes: file names and their contents.
secrets: {}

# How many pods share the targets. A `cluster` stays on one pod.
shards: 1

web:
  # Where people reach the pages, for the links in alerts and dashboards. $(SHARD) stands for the pod's number.
  # By default the pod's name inside the cluster.
  externalUrl: ""
  # The file, among the secrets, to give as --web.config.file.
  configFile: ""
  # Whether that file turns TLS on.
  tls: false
  # Whether it demands a client certificate, which the kubelet's probes do not have.
  clientCertificates: false

extraArgs: []
env: []

# The store of incidents and baselines. Without a volume it is lost with the pod.
persistence:
  enabled: true
  size: 2Gi
  storageClass: ""

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 5s
  # More fields of the endpoint, such as basicAuth and tlsConfig.
  endpoint: {}
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where people read a copy of docs/runbook.md. By default alerts link to the one that the daemon serves.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# The peers that may reach the port, as in a NetworkPolicy's `from`. If there are none, every pod may.
allowFrom: []

serviceAccount:
  # Such as the IAM role for aws_iam.
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10987
  runAsGroup: 10987
  fsGroup: 10987
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
