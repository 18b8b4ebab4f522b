# It has no role and no pod has its token. It is what an admission policy can admit as privileged.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "hermesd.labels" . | nindent 4 }}
automountServiceAccountToken: false
