# Example Prometheus rules. They expect the workers under job="chartsieve".
groups:
  - name: chartsieve
    rules:
      - alert: ChartsieveHasNoReadyWorker
        expr: absent(chartsieve_ready == 1)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No note is being published. A worker's /readyz gives the cause.

      - alert: ChartsieveInputBroken
        expr: sum by (topic, cause) (increase(chartsieve_input_breaks_total[1h])) > 0
        labels: {severity: page}
        annotations:
          summary: "Input on {{ $labels.topic }} may have been lost ({{ $labels.cause }}). Run chartsieve audit verify."

      - alert: ChartsieveWorkerDown
        expr: up{job="chartsieve"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: ChartsieveModelServerDown
        expr: max by (url) (chartsieve_model_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.url }} fails its health check. Run chartsieve doctor."

      - alert: ChartsieveRecordsAreLate
        expr: max by (topic) (chartsieve_oldest_record_age_seconds) > 900
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A record on {{ $labels.topic }} has waited over 15 minutes. Past the topic's retention it is lost."

      - alert: ChartsieveHoldIsWaiting
        expr: max(chartsieve_oldest_hold_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: A held message has waited over an hour. Run chartsieve review list.

      - alert: ChartsieveInputsAreFailing
        expr: >
          sum by (topic) (rate(chartsieve_outcomes_total{outcome=~"held|rejected|unavailable"}[15m]))
          > 0.05 * sum by (topic) (rate(chartsieve_outcomes_total[15m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.topic }} is held, rejected or unanswered."

      - alert: ChartsieveSanitizingBurst
        expr: >
          sum by (topic) (rate(chartsieve_outcomes_total{outcome="sanitized"}[15m]))
            / sum by (topic) (rate(chartsieve_outcomes_total[15m]))
          > 0.2
            + sum by (topic) (rate(chartsieve_outcomes_total{outcome="sanitized"}[1d] offset 1h))
            / sum by (topic) (rate(chartsieve_outcomes_total[1d] offset 1h))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sanitized share of {{ $labels.topic }} is 20 points above its usual. It may be an attack, or a change of model or sender."
