{{- if .Values.networkPolicy.enabled }}
{{- $v4 := list }}
{{- $v6 := list }}
{{- $private := include "hermesd.privateRanges" . | fromJsonArray }}
{{- range include "hermesd.closedRanges" . | fromJsonArray | concat $private | uniq }}
  {{- if contains ":" . }}
    {{- $v6 = append $v6 . }}
  {{- else }}
    {{- $v4 = append $v4 . }}
  {{- end }}
{{- end }}
# A second wall. The first is egressd, which needs no help from the cluster's network plugin.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "hermesd.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hermesd.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty from would admit everyone. */}}
  {{- if and .Values.metrics.enabled .Values.metrics.from }}
  ingress:
    - from: {{ toJson .Values.metrics.from }}
      ports: [{protocol: TCP, port: {{ int .Values.metrics.port }}}]
  {{- end }}
  egress:
    # Clusters differ in where their name servers are.
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    - ports: [{protocol: TCP}]
      to:
        - ipBlock: {cidr: 0.0.0.0/0, except: {{ toJson $v4 }}}
        - ipBlock: {cidr: "::/0", except: {{ toJson $v6 }}}
        {{- range .Values.network.allowPrivate }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
