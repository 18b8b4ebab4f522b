{{/* A user's value reaches a manifest only through toYaml, toJson or quote, and never through tpl. */}}

{{- define "hermesd.labels" -}}
app.kubernetes.io/name: hermesd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hermesd.image" -}}
{{- if .Values.image.digest }}
  {{- printf "%s@%s" .Values.image.repository .Values.image.digest | quote }}
{{- else }}
  {{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
{{- end }}

{{/* The ranges that are not public, as a list in JSON. */}}
{{- define "hermesd.privateRanges" -}}
["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "240.0.0.0/4",
 "fc00::/7", "fe80::/10"]
{{- end }}

{{/* The cluster's ranges and the API server's addresses, as a list in JSON. With no cluster, lookup finds nothing. */}}
{{- define "hermesd.closedRanges" -}}
{{- $ranges := .Values.network.clusterRanges | default list }}
{{- if .Values.network.findAPIServer }}
  {{- $addresses := lookup "v1" "Service" "default" "kubernetes" | dig "spec" "clusterIPs" list }}
  {{- range (lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes").endpoints }}
    {{- $addresses = concat $addresses .addresses }}
  {{- end }}
  {{- range $addresses }}
    {{- $ranges = append $ranges (printf "%s/%d" . (contains ":" . | ternary 128 32)) }}
  {{- end }}
{{- end }}
{{- $ranges | uniq | toJson }}
{{- end }}

{{/*
The first of a group's slots of uids, given root and name. A volume's files keep their owners, so the slot
depends on nothing that an upgrade can change: not on the other groups, nor on their order.
*/}}
{{- define "hermesd.uidSlot" -}}
{{- $hash := printf "%s/%s/%s" .root.Release.Namespace .root.Release.Name .name | sha256sum | adler32sum }}
{{- get .root.Values.groups .name | dig "uidSlot" (mod $hash 96) | int }}
{{- end }}

{{/* A group's own value of key over the release's, in JSON, given root, group and key. */}}
{{- define "hermesd.merged" -}}
{{- $shared := get .root.Values .key | default dict | deepCopy }}
{{- get .group .key | default dict | deepCopy | mergeOverwrite $shared | toJson }}
{{- end }}

{{/* A quantity such as 2Gi or 500m in thousandths, so that two can be compared; nothing if it is no quantity. */}}
{{- define "hermesd.amount" -}}
{{- $units := dict "" 1 "n" 1e-9 "u" 1e-6 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15
  "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 }}
{{- $number := toString . | regexFind "^([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)?" }}
{{- $unit := toString . | trimPrefix $number }}
{{- if and $number (hasKey $units $unit) }}
  {{- mulf $number (get $units $unit) 1000 | printf "%.0f" }}
{{- end }}
{{- end }}

{{/* What the containers beside hermesd's have in common. */}}
{{- define "hermesd.unprivileged" -}}
image: {{ include "hermesd.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  requests: {cpu: 10m, memory: 32Mi}
{{- end }}
