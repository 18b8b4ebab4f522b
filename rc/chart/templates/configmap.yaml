{{- $closed := include "hermesd.closedRanges" . | fromJsonArray }}
{{- range $name, $group := .Values.groups }}

{{- $slot := include "hermesd.uidSlot" (dict "root" $ "name" $name) | int }}
{{- $daemon := dict
  "uid_first" (mul $slot 8388608 | add 1073741824)
  "uid_count" ($group.uidSlots | default 1 | mul 8388608)
  "drain_timeout" (int $.Values.drainSeconds | printf "%ds") }}
{{- if $.Values.metrics.enabled }}
  {{- $_ := set $daemon "metrics_listen" (int $.Values.metrics.port | printf "[::]:%d") }}
{{- end }}

{{- /* In the managed file, so that neither a profile nor an archive of one can open the cluster. */}}
{{- $egress := dict "closed_ranges" $closed "allow_private" ($.Values.network.allowPrivate | default list) }}
{{- $security := dict "allow_private_urls" false "fake_ip_ranges" list }}
{{- if $.Values.caCertificates }}
  {{- $_ := set $egress "ca_file" "/etc/hermes/ca.pem" }}
{{- end }}

{{- $config := include "hermesd.merged" (dict "root" $ "group" $group "key" "config") | fromJson }}
{{- range $section, $keys := dict "daemon" $daemon "egress" $egress "security" $security }}
  {{- range $key, $value := get $config $section | default dict }}
    {{- $_ := set $keys $key $value }}
  {{- end }}
  {{- $_ := set $config $section $keys }}
{{- end }}

{{- $templates := $.Values.templates | default dict | deepCopy }}
{{- range $template, $settings := $group.templates }}
  {{- $_ := set $templates $template $settings }}
{{- end }}

{{- $data := dict
  "config.yaml" (toYaml $config | printf "%s\n")
  "profiles.yaml" (dict "templates" $templates "profiles" $group.profiles | toYaml | printf "%s\n")
  "closed-ranges" (include "hermesd.privateRanges" $ | fromJsonArray | concat $closed | join "\n")
  "check-ranges" ($.Files.Get "files/check-ranges")
  "restore" ($.Files.Get "files/restore")
  "follow" ($.Files.Get "files/follow") }}
{{- with $.Values.caCertificates }}
  {{- $_ := set $data "ca.pem" . }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-%s" $.Release.Name $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hermesd.labels" $ | nindent 4 }}
    hermesd/group: {{ quote $name }}
{{ dict "data" $data | toYaml }}
{{- end }}
