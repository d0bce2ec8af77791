# Prometheus alert rules for `epitaph-server --metrics`, scraped as the job "epitaph".
groups:
  - name: epitaph
    rules:
      - alert: EpitaphDown
        expr: up{job="epitaph"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Reports wait in the handlers' spools."
      - alert: EpitaphDatabaseUnreadable
        expr: epitaph_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its database."
      - alert: EpitaphUploadsFailing
        expr: >-
          sum by (instance, code) (rate(epitaph_requests_total{method=~"Upload|UploadBatch|Heartbeat",
          code!~"ok|invalid_argument"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Uploads or heartbeats to {{ $labels.instance }} end as {{ $labels.code }}. Check its disk, rate limit and tokens."
      - alert: EpitaphReportsRejected
        expr: increase(epitaph_reports_total{outcome="rejected"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused malformed or oversized reports."
      - alert: EpitaphAlertsBehind
        expr: max by (destination) (epitaph_alert_events_oldest_seconds) > 900
        labels: {severity: critical}
        annotations:
          summary: "An event has waited {{ $value | humanizeDuration }} for {{ $labels.destination }}. The server's log says why."
      - alert: EpitaphAlertsDropped
        expr: sum by (destination) (increase(epitaph_alert_events_total{outcome="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.destination }} were given up."
      - alert: CrashGroupRegressed
        expr: max(epitaph_groups{state="regressed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Resolved crashes are back. Run: crashctl groups state:regressed"
      - alert: CrashRateHigh
        expr: >-
          max(delta(epitaph_crashes[15m])) > 10 + 5 * max(delta(epitaph_crashes[1d] offset 15m)) / 96
        labels: {severity: warning}
        annotations:
          summary: "Crashes are at over five times the last day's rate. Run: crashctl groups since:15m"
      # Every server of one database gives the same figures, hence the inner `max`.
      - alert: ServiceCrashRateHigh
        expr: >-
          max by (service) (epitaph_service_crashes{window="15m"}) > 10 + 5 / 95 * (
          max by (service) (epitaph_service_crashes{window="1d"})
          - max by (service) (epitaph_service_crashes{window="15m"}))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} crashed {{ $value }} times in 15 minutes, at over five times its last day's rate."
      - alert: EpitaphHandlersSilent
        expr: >-
          sum by (service) (max by (service, release, state) (epitaph_fleet_handlers{state="silent"}))
          > 0.1 * sum by (service) (max by (service, release, state) (epitaph_fleet_handlers))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} handlers of {{ $labels.service }} have gone silent. Run: crashctl fleet"
      - alert: EpitaphHandlersIdle
        expr: sum by (service) (max by (service, release) (epitaph_fleet_handlers{state="idle"})) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} handlers watch nothing, so crashes beside them are lost. Run: crashctl fleet"
      - alert: EpitaphHandlersBacklogged
        expr: sum by (service) (max by (service, release) (epitaph_fleet_handlers{state="backlogged"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Reports of {{ $labels.service }} do not get through from {{ $value }} handlers. Run: crashctl fleet"
