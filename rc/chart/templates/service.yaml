{{- if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "hermesd.labels" . | nindent 4 }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: {{ int .Values.metrics.port | quote }}
spec:
  # Each pod has its own figures, so each is scraped, and most of all one that is unwell.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "hermesd.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int .Values.metrics.port }}, targetPort: metrics}
{{- end }}
