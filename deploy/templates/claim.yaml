{{- if not .Values.database.secretName }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "fairway.labels" . | nindent 4 }}
  annotations:
    # It holds the only copy of the key, without which no backup can be read.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.database.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.database.size }}}
{{- end }}
