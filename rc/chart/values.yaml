# hermesd-kubernetes(7) describes every value.

image:
  repository: ""          # required: where you pushed what make image built
  tag: ""                 # by default the chart's version of hermesd
  digest: ""              # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

# Each group is one pod with one volume. Its templates and profiles are as in hermesd-apply(5).
groups: {}
#  web:
#    secrets: [web-credentials]       # Secrets whose keys are PROFILE.NAME, such as alice.GITHUB_TOKEN
#    profiles:
#      alice: {template: developer}
removeGroups: []          # the running groups that are meant to be missing from groups

# A group may have any of the next seven too, and its own then wins.
templates: {}
#  developer:
#    egress: {allow: [preset:github]}
config: {}                # hermesd's managed file, which no profile can override
resources:
  requests: {cpu: 500m, memory: 2Gi}
storage:
  size: 50Gi
  className: ""           # by default the cluster's
  accessMode: ReadWriteOnce
nodeSelector: {}
tolerations: []
podAnnotations: {}

priorityClassName: ""
drainSeconds: 60          # how long running turns have to finish when a pod stops
caCertificates: ""        # PEM certificates to trust beside the public ones

network:
  clusterRanges: []       # of pods, services and nodes; needed unless all of them are private
  allowPrivate: []        # the private ranges that a host in egress.allow may resolve to
  findAPIServer: true     # have Helm look up the API server's addresses, and close them

networkPolicy:
  enabled: true
  egress: []              # further rules, such as one for a model server in the cluster

metrics:
  enabled: true
  port: 9464
  from:                   # who may scrape, as in a NetworkPolicy
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
