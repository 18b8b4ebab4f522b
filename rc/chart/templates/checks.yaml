{{- /* The refusals that values.schema.json cannot make, or cannot explain. This file renders nothing. */}}

{{- if not .Values.image.repository }}
  {{- fail "image.repository is not set: run make image, push the image to a registry, and name it here" }}
{{- end }}
{{- if regexMatch "[@\\s]|:[^/]*$" .Values.image.repository }}
  {{- fail "image.repository takes only a name: put the rest in image.tag or image.digest" }}
{{- end }}
{{- if not .Values.groups }}
  {{- fail "groups is empty: declare one, as in groups: {web: {profiles: {alice: {}}}}" }}
{{- end }}
{{- if and .Values.caCertificates (not (contains "-----BEGIN CERTIFICATE-----" .Values.caCertificates)) }}
  {{- fail "caCertificates takes certificates in PEM form, not a path: use --set-file caCertificates=FILE" }}
{{- end }}
{{- if contains "PRIVATE KEY-----" (.Values.caCertificates | default "") }}
  {{- fail "caCertificates has a private key, which every sandbox could read: leave only the certificates" }}
{{- end }}

{{- $byte := "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])" }}
{{- $v4 := printf "(%s\\.){3}%s/([1-9]|[12][0-9]|3[0-2])" $byte $byte }}
{{- $v6 := "[0-9a-f]*:[0-9a-f:]+/([1-9][0-9]?|1[01][0-9]|12[0-8])" }}
{{- range $key := list "clusterRanges" "allowPrivate" }}
  {{- range get $.Values.network $key | default list }}
    {{- if not (regexMatch (printf "^(%s|%s)$" $v4 $v6) .) }}
      {{- fail (printf "network.%s: %q is not a range: write 10.1.0.0/16, or 10.1.2.3/32 for one address" $key .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and .Values.network.allowPrivate (not .Values.network.clusterRanges) }}
  {{- fail "network.allowPrivate could open other pods: list the cluster's own ranges in network.clusterRanges" }}
{{- end }}

{{- /* The settings that the chart makes, and what to write in place of each. */}}
{{- $reserved := dict
  "daemon.uid_first" "the group's uidSlot"
  "daemon.uid_count" "the group's uidSlots"
  "daemon.drain_timeout" "drainSeconds"
  "daemon.metrics_listen" "metrics.port"
  "egress.ca_file" "caCertificates"
  "egress.closed_ranges" "network.clusterRanges"
  "egress.allow_private" "network.allowPrivate"
  "security.allow_private_urls" "network.allowPrivate"
  "security.fake_ip_ranges" "network.allowPrivate" }}
{{- $settings := dict "config" .Values.config }}
{{- range $name, $template := .Values.templates }}
  {{- $_ := set $settings (print "templates." $name) $template }}
{{- end }}

{{- $holders := dict }}
{{- $clash := list }}
{{- range $name, $group := .Values.groups }}
  {{- $full := printf "%s-%s" $.Release.Name $name }}
  {{- if not (regexMatch "^[a-z][a-z0-9-]{0,50}[a-z0-9]$" $full) }}
    {{- fail (printf "%q cannot name a pod: give the release and the group up to 51 of a-z, 0-9 and - together" $full) }}
  {{- end }}

  {{- $first := include "hermesd.uidSlot" (dict "root" $ "name" $name) | int }}
  {{- $count := $group.uidSlots | default 1 | int }}
  {{- if gt (add $first $count) 96 }}
    {{- fail (printf "groups.%s: %d slots from %d go past the last, 95: set a lower uidSlot" $name $count $first) }}
  {{- end }}
  {{- $room := sub (mul $count 126) 3 }}
  {{- if gt (len $group.profiles) $room }}
    {{- fail (printf "groups.%s has uids for %d profiles: raise its uidSlots, or split it" $name $room) }}
  {{- end }}
  {{- range untilStep $first (add $first $count | int) 1 }}
    {{- with get $holders (toString .) }}
      {{- $clash = list . $name }}
    {{- end }}
    {{- $_ := set $holders (toString .) $name }}
  {{- end }}

  {{- $templates := concat (keys ($.Values.templates | default dict)) (keys ($group.templates | default dict)) }}
  {{- range $profile, $own := $group.profiles }}
    {{- if and (hasKey $own "template") (not (has (toString $own.template) $templates)) }}
      {{- fail (printf "groups.%s.profiles.%s.template: there is no template %s; templates has [%s]"
        $name $profile (toJson $own.template) ($templates | uniq | sortAlpha | join ", ")) }}
    {{- end }}
  {{- end }}

  {{- /* Kubernetes would refuse these too, but only after the ConfigMap had changed. */}}
  {{- $resources := include "hermesd.merged" (dict "root" $ "group" $group "key" "resources") | fromJson }}
  {{- range $kind, $amounts := $resources }}
    {{- range $resource, $amount := $amounts }}
      {{- if not (include "hermesd.amount" $amount) }}
        {{- fail (printf "resources.%s.%s of the group %s is %s: write memory as 2Gi or 512Mi, and cpu as 2 or 500m"
          $kind $resource $name (toJson $amount)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- range $resource, $limit := $resources.limits }}
    {{- $request := dig "requests" $resource 0 $resources }}
    {{- if gt (include "hermesd.amount" $request | float64) (include "hermesd.amount" $limit | float64) }}
      {{- fail (printf "resources.limits.%s of the group %s is below its request, %v: lower resources.requests.%[1]s"
        $resource $name $request) }}
    {{- end }}
  {{- end }}

  {{- $_ := set $settings (printf "groups.%s.config" $name) $group.config }}
  {{- range $kind := list "templates" "profiles" }}
    {{- range $entry, $own := get $group $kind | default dict }}
      {{- $_ := set $settings (printf "groups.%s.%s.%s" $name $kind $entry) $own }}
    {{- end }}
  {{- end }}
{{- end }}

{{- with $clash }}
  {{- $cure := "no slot is free, so put the new one in another release" }}
  {{- range until 96 | reverse }}
    {{- if not (hasKey $holders (toString .)) }}
      {{- $cure = printf "set uidSlot: %d on the one that is new" . }}
    {{- end }}
  {{- end }}
  {{- fail (printf "the groups %s have the same uids: %s" (join " and " .) $cure) }}
{{- end }}

{{- range $where, $own := $settings }}
  {{- range $key, $instead := $reserved }}
    {{- $section := get ($own | default dict) (splitList "." $key | first) }}
    {{- if and $section (not (kindIs "map" $section)) }}
      {{- fail (printf "%s.%s takes keys, not a list or a word" $where (splitList "." $key | first)) }}
    {{- end }}
    {{- if hasKey ($section | default dict) (splitList "." $key | last) }}
      {{- fail (printf "%s.%s is set by the chart: use %s" $where $key $instead) }}
    {{- end }}
  {{- end }}
{{- end }}
