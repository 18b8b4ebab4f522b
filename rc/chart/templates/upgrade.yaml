{{- /*
The refusals that compare the values with the groups that run. This file renders nothing.
Kubernetes refuses a change to a selector or a claim too, but only after the ConfigMaps have changed.
*/}}

{{- $groups := .Values.groups | default dict }}
{{- range .Values.removeGroups }}
  {{- if hasKey $groups . }}
    {{- fail (printf "%s is in both groups and removeGroups: take it out of one" .) }}
  {{- end }}
{{- end }}

{{- range $running := (lookup "apps/v1" "StatefulSet" .Release.Namespace "").items }}
  {{- $labels := $running.spec.selector.matchLabels | default dict }}
  {{- $name := get $labels "hermesd/group" }}
  {{- if or (not $name) (ne (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
    {{- continue }}
  {{- end }}
  {{- if not (hasKey $groups $name) }}
    {{- if not (has $name ($.Values.removeGroups | default list)) }}
      {{- fail (printf "the group %s runs, but groups has only [%s]: mend its name, or add removeGroups: [%[1]s]"
        $name (keys $groups | sortAlpha | join ", ")) }}
    {{- end }}
    {{- continue }}
  {{- end }}

  {{- $first := include "hermesd.uidSlot" (dict "root" $ "name" $name) }}
  {{- range keys $labels }}
    {{- $held := trimPrefix "hermesd/uid-slot-" . }}
    {{- if and (ne $held .) (ne $held $first) }}
      {{- fail (printf "the files of the group %s have the uids of slot %s: set its uidSlot to %[2]s" $name $held) }}
    {{- end }}
  {{- end }}

  {{- $storage := include "hermesd.merged" (dict "root" $ "group" (get $groups $name) "key" "storage") | fromJson }}
  {{- $claim := (first $running.spec.volumeClaimTemplates).spec }}
  {{- $fixed := printf "Kubernetes cannot change the storage of the group %s: set groups.%[1]s.storage" $name }}
  {{- $size := $claim.resources.requests.storage }}
  {{- if ne (include "hermesd.amount" $size) (include "hermesd.amount" $storage.size) }}
    {{- fail (printf "%s.size to %s; to grow the volume, run kubectl edit pvc state-%s-0"
      $fixed $size $running.metadata.name) }}
  {{- end }}
  {{- range $key, $held := dict "className" (get $claim "storageClassName") "accessMode" (first $claim.accessModes) }}
    {{- if ne $held (get $storage $key) }}
      {{- fail (printf "%s.%s to %q, or move its profiles to a new group" $fixed $key $held) }}
    {{- end }}
  {{- end }}
{{- end }}
