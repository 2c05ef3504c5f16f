# Example alerts. Set the limits to suit your plant.
groups:
  - name: spectrasort
    rules:
      - alert: LineUnreachable
        expr: up{job=~"spectrasort.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Check its power, its network and the password."

      - alert: LineStopped
        expr: spectrasort_state{state=~"fault|needs references"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.line }} is not sorting: {{ $labels.state }}."

      - alert: LineAlarm
        expr: spectrasort_alarm == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.line }} has the alarm {{ $labels.alarm }}. Its console says what to do."

      - alert: ManyItemsFallBack
        expr: |
          sum without (verdict) (rate(spectrasort_verdicts_total{verdict!="ok"}[10m]))
            / sum without (verdict) (rate(spectrasort_verdicts_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.line }}, {{ $value | humanizePercentage }} of the items fall back."

      - alert: ValvesLate
        expr: histogram_quantile(0.99, rate(spectrasort_valve_late_seconds_bucket[5m])) > 0.001
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.line }}, one pulse in a hundred is over 1 ms late."

      # An hour before the default references.expire_hours stops the feeder.
      - alert: ReferencesExpireSoon
        expr: max without (reference) (spectrasort_reference_age_seconds) > 11 * 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.line }} needs new references."

      - alert: Drifting
        expr: spectrasort_drift_advice == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The spectra on {{ $labels.line }} have drifted. The remedy is: {{ $labels.advice }}."
