drainSeconds: 600
resources:
  requests: {cpu: 100m, memory: 256Mi}
templates:
  api:
    agent: {command: [/usr/bin/python3, -S, /workspace/agent.py]}
    egress: {allow: [api.example.com]}
    credentials:
      DEMO_TOKEN: {hosts: [api.example.com]}
groups:
  red:
    secrets: [red]
    profiles:
      alice: {template: api}
      roamer: {template: api}
      # All that a profile can be given, at every port that the cluster listens on.
      web:
        egress:
          allow: ["*", "*:6443", "*:9464", "*:10250", "*.example.net:9464", kubernetes.default.svc.cluster.local]
  blue:
    secrets: [blue]
    profiles:
      bob: {template: api}
