# Alerts for Feeder, for Prometheus 2.42 or later: see docs/reference/metrics.md.
# Put the address at which you keep Feeder's docs before each runbook_url.
groups:
  # Every worker, monitor and console of a site exports the same gauges, so each rule merges them.
  - name: feeder-pipelines
    rules:
      # Feeder judges these itself, by the limits in its config. Leave the two rules out if it sends them to your Alertmanager.
      - alert: FeederPipelineFailing
        expr: max by (site, pipeline, alert) (feeder_pipeline_alert{alert!~"held|reconcile|silent|late|consumer_lag|overlapping|dead_letters_growing|unreadable"})
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.pipeline }}: {{ $labels.alert }}"
          runbook_url: "docs/runbook.md#{{ $labels.alert }}"
      - alert: FeederPipelineWarning
        expr: max by (site, pipeline, alert) (feeder_pipeline_alert{alert=~"held|reconcile|silent|late|consumer_lag|overlapping|dead_letters_growing"})
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.pipeline }}: {{ $labels.alert }}"
          runbook_url: "docs/runbook.md#{{ $labels.alert }}"
      - alert: FeederStateUnreadable
        expr: max by (site, pipeline) (feeder_pipeline_readable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.pipeline }}: no process can read all of its state"
          runbook_url: docs/runbook.md#feederstateunreadable
      - alert: FeederExporterAbsent
        expr: absent(feeder_site_state_age_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process exports the state of any pipeline
          runbook_url: docs/runbook.md#feederexporterabsent
      - alert: FeederSiteUnwatched
        expr: |
          group by (site) (last_over_time(feeder_site_state_age_seconds[1d]))
          unless group by (site) (feeder_site_state_age_seconds < 300)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: no process exports its current state"
          runbook_url: docs/runbook.md#feedersiteunwatched

  - name: feeder-serving
    rules:
      - alert: FeederServeErrors
        expr: |
          sum by (job, route) (rate(feeder_serve_errors_total{route!~"/readyz|/v1/fallback/.*"}[5m]))
          / sum by (job, route) (rate(feeder_serve_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of the requests to {{ $labels.route }} fail"
          runbook_url: docs/runbook.md#feederserveerrors
      - alert: FeederServeSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(feeder_serve_request_duration_seconds_bucket{route="/v1/recommend"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: over 1% of recommendations take more than 100 ms"
          runbook_url: docs/runbook.md#feederserveslow
      - alert: FeederServeDegraded
        expr: sum by (job) (rate(feeder_serve_answers_total{step!="normal"}[5m])) / sum by (job) (rate(feeder_serve_answers_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of the answers are degraded"
          runbook_url: docs/runbook.md#feederservedegraded
      - alert: FeederServeOverloaded
        expr: avg by (job) (avg_over_time(feeder_serve_overloaded[5m])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: near its limits for over a quarter of the time"
          runbook_url: docs/runbook.md#feederserveoverloaded
      - alert: FeederServeDependencyDown
        expr: max by (job, dependency) (feeder_serve_dependency_down) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.dependency }} is down"
          runbook_url: docs/runbook.md#feederservedependencydown
      - alert: FeederServeRulesStale
        expr: max by (job, instance) (feeder_serve_rules_lag_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: takedowns are not arriving"
          runbook_url: docs/runbook.md#feederserverulesstale
      - alert: FeederServeReloadRefused
        # A counter's first refusal is a new series, which has no increase.
        expr: |
          sum by (job, instance) (
            increase(feeder_serve_reloads_total{outcome="refused"}[15m]) > 0
            or feeder_serve_reloads_total{outcome="refused"} unless feeder_serve_reloads_total{outcome="refused"} offset 15m
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: refused a new config, and would not restart with it"
          runbook_url: docs/runbook.md#feederservereloadrefused
      - alert: FeederServeFeatureDrift
        expr: min by (job, pipeline, column) (feeder_serve_feature_drift) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the values of {{ $labels.column }} have shifted"
          runbook_url: docs/runbook.md#feederservefeaturedrift

  - name: feeder-pumpkin
    rules:
      - alert: FeederPumpkinAnswering
        expr: |
          sum by (job) (rate(feeder_pumpkin_answers_total{outcome=~"down|timeout|overloaded|unreadable|unavailable"}[5m]))
          / sum by (job) (rate(feeder_pumpkin_answers_total[5m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: feeder-serve fails {{ $value | humanizePercentage }} of the requests"
          runbook_url: docs/runbook.md#feederpumpkinanswering
      - alert: FeederPumpkinCheckFailing
        expr: time() - max by (job, instance) (feeder_pumpkin_last_good_check_timestamp_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: could not fill a page if feeder-serve failed"
          runbook_url: docs/runbook.md#feederpumpkincheckfailing
      - alert: FeederPumpkinRulesStale
        expr: max by (job, instance) (feeder_pumpkin_rules_lag_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: takedowns are not arriving"
          runbook_url: docs/runbook.md#feederpumpkinrulesstale
      - alert: FeederPumpkinListsStale
        expr: max by (job, instance) (feeder_pumpkin_lists_age_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: its lists are over an hour old"
          runbook_url: docs/runbook.md#feederpumpkinlistsstale
