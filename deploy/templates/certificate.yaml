{{- if and .Values.tls.enabled (not .Values.tls.secretName) }}
{{- $name := include "fairway.tlsSecret" . }}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $hosts := concat (list "localhost" $service (printf "%s.svc" $service)) .Values.tls.hosts }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "fairway.labels" . | nindent 4 }}
  annotations:
    fairway.dev/hosts: {{ join "," $hosts | quote }}
type: kubernetes.io/tls
data:
  {{- if eq (dig "metadata" "annotations" "fairway.dev/hosts" "" $existing) (join "," $hosts) }}
  {{- toYaml $existing.data | nindent 2 }}
  {{- else }}
  {{- $ca := genCA "Fairway CA" 825 }}
  {{- $certificate := genSignedCert $service (list "127.0.0.1") $hosts 825 $ca }}
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  {{- end }}
{{- end }}
