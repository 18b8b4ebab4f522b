{{- range $name, $group := .Values.groups }}
{{- $full := printf "%s-%s" $.Release.Name $name }}
{{- $own := dict }}
{{- range list "resources" "storage" "nodeSelector" "podAnnotations" }}
  {{- $_ := include "hermesd.merged" (dict "root" $ "group" $group "key" .) | fromJson | set $own . }}
{{- end }}
{{- $first := include "hermesd.uidSlot" (dict "root" $ "name" $name) | int }}
{{- $slots := untilStep $first ($group.uidSlots | default 1 | add $first | int) 1 }}
{{- $apply := list "--prune" "--secrets" "/run/credentials" }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote $full }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hermesd.labels" $ | nindent 4 }}
    hermesd/group: {{ quote $name }}
spec:
  # A second pod would be a second, separate copy of every profile.
  replicas: 1
  # So that an upgrade replaces a pod that is not ready.
  podManagementPolicy: Parallel
  serviceName: {{ quote $.Release.Name }}
  selector:
    matchLabels:
      {{- include "hermesd.labels" $ | nindent 6 }}
      hermesd/group: {{ quote $name }}
      # A selector cannot change, so neither can the uids of a volume that is in use.
      hermesd/uid-slot-{{ $first }}: held
  template:
    metadata:
      labels:
        {{- include "hermesd.labels" $ | nindent 8 }}
        hermesd/group: {{ quote $name }}
        {{- range $slots }}
        hermesd/uid-slot-{{ . }}: held
        {{- end }}
      annotations: {{ set $own.podAnnotations "kubectl.kubernetes.io/default-container" "hermesd" | toJson }}
    spec:
      serviceAccountName: {{ quote $.Release.Name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # After the drain, commands have terminal.stop_grace, which is at most a minute.
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 90 }}
      {{- with $.Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ merge $own.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations: {{ dig "tolerations" ($.Values.tolerations | default list) $group | toJson }}
      affinity:
        podAntiAffinity:
          # Pods with the same uids never meet on a node, whatever their release or namespace.
          requiredDuringSchedulingIgnoredDuringExecution:
            {{- range $slots }}
            - topologyKey: kubernetes.io/hostname
              namespaceSelector: {}
              labelSelector:
                matchExpressions: [{key: hermesd/uid-slot-{{ . }}, operator: Exists}]
            {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hermesd.labels" $ | nindent 14 }}
      securityContext: {runAsUser: 0, runAsGroup: 0}
      initContainers:
        - name: check-ranges
          {{- include "hermesd.unprivileged" $ | nindent 10 }}
          command: [python3, -I, /etc/hermes/check-ranges, /etc/hermes/closed-ranges]
          env:
            - {name: POD_IPS, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          volumeMounts:
            - {name: config, mountPath: /etc/hermes, readOnly: true}
      containers:
        - name: hermesd
          image: {{ include "hermesd.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy | quote }}
          # It makes cgroups, namespaces and mounts: see PRIVILEGES in hermesd-kubernetes(7).
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $own.resources }}
          env:
            - {name: HERMES_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          {{- if $.Values.metrics.enabled }}
          ports:
            - {name: metrics, containerPort: {{ int $.Values.metrics.port }}}
          {{- end }}
          {{- if $group.restoring }}
          # hermesd stays stopped, so that files/restore can have the volume.
          command: [sh, -c, "trap 'exit 0' TERM; sleep inf & wait"]
          {{- else }}
          startupProbe:
            exec: {command: [hermesctl, status]}
            periodSeconds: 2
            timeoutSeconds: 20
            failureThreshold: 300
          readinessProbe:
            exec: {command: [hermesctl, status]}
            periodSeconds: 15
            timeoutSeconds: 20
          # A restart ends every command, so only minutes of silence bring one.
          livenessProbe:
            exec: {command: [hermesctl, status]}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 6
          {{- end }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/hermes}
            - {name: config, mountPath: /etc/hermes, readOnly: true}
            - {name: sockets, mountPath: /run/hermesd}
            - {name: uid-lock, mountPath: /run/hermesd-node}
        {{- if not $group.restoring }}
        # Only this container has the Secrets, and no sandbox is in it.
        - name: apply
          {{- include "hermesd.unprivileged" $ | nindent 10 }}
          command: {{ concat (list "sh" "/etc/hermes/follow" "run") $apply | toJson }}
          startupProbe:
            exec: {command: [test, -e, /run/follow/applied]}
            periodSeconds: 2
            timeoutSeconds: 20
            failureThreshold: 900
          readinessProbe:
            exec: {command: {{ concat (list "sh" "/etc/hermes/follow" "check") $apply | toJson }}}
            periodSeconds: 15
            timeoutSeconds: 60
            failureThreshold: 2
          volumeMounts:
            - {name: config, mountPath: /etc/hermes, readOnly: true}
            - {name: credentials, mountPath: /run/credentials, readOnly: true}
            - {name: sockets, mountPath: /run/hermesd}
            - {name: follow, mountPath: /run/follow}
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ quote $full }}}}
        - {name: sockets, emptyDir: {medium: Memory}}
        - {name: follow, emptyDir: {medium: Memory}}
        - {name: uid-lock, hostPath: {path: /run/hermesd-node, type: DirectoryOrCreate}}
        - name: credentials
          {{- with $group.secrets }}
          projected:
            defaultMode: 256 # 0400
            sources:
              {{- /* Unless a Secret is optional, the kubelet leaves its values in the pod when it is deleted. */}}
              {{- range . }}
              - secret: {name: {{ quote . }}, optional: true}
              {{- end }}
          {{- else }}
          emptyDir: {medium: Memory}
          {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [{{ quote $own.storage.accessMode }}]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $own.storage.size }}}
{{- end }}
