{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- $name := include "dbtriage.name" . }}
{{- $group := first (.Files.Get "files/alerts.yml" | fromYaml).groups }}
{{- $rules := list }}
{{- $alerts := list }}
{{- range $rule := $group.rules }}
  {{- $alerts = append $alerts $rule.alert }}
  {{- if and $rule.alert $options.runbookUrl }}
    {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" $options.runbookUrl (lower $rule.alert)) }}
  {{- end }}
  {{- /* A pod that cannot start is no scrape target, and only the chart knows how many there should be. */}}
  {{- if and (eq (toString $rule.alert) "DbtriageAbsent") $.Values.serviceMonitor.enabled }}
    {{- $pods := list }}
    {{- range until (int $.Values.shards) }}
      {{- $pods = append $pods (printf "absent(up{namespace=%q, instance=\"%s-%d\"})" $.Release.Namespace $name .) }}
    {{- end }}
    {{- $_ := set $rule "expr" (join "\nor " $pods) }}
  {{- end }}
  {{- if not (has $rule.alert $options.disabled) }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
{{- range $options.disabled }}
  {{- if not (has . $alerts) }}{{ fail (printf "prometheusRule.disabled: there is no alert %s" .) }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "dbtriage.labelled" (list . $options.labels) | nindent 2 }}
spec:
  groups:
    {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
