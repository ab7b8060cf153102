# Run with: promtool test rules deploy/prometheus/rules_test.yml
# Each test has a series that must fire, and one that is near it and must not.
rule_files: [rules.yml]
tests:
  - name: a pipeline's alert fires once for all its exporters, and ends
    interval: 1m
    input_series:
      - {series: 'feeder_pipeline_alert{site="shop",pipeline="users",alert="stale",instance="a"}', values: 1x5 stale}
      - {series: 'feeder_pipeline_alert{site="shop",pipeline="users",alert="stale",instance="b"}', values: 1x5 stale}
      - {series: 'feeder_pipeline_alert{site="shop",pipeline="users",alert="held",instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - alertname: FeederPipelineFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {site: shop, pipeline: users, alert: stale, severity: critical}
            exp_annotations: {summary: "shop/users: stale", runbook_url: "docs/runbook.md#stale"}
      - alertname: FeederPipelineWarning
        eval_time: 1m
        exp_alerts:
          - exp_labels: {site: shop, pipeline: users, alert: held, severity: warning}
            exp_annotations: {summary: "shop/users: held", runbook_url: "docs/runbook.md#held"}
      - {alertname: FeederPipelineFailing, eval_time: 10m}
      - {alertname: FeederPipelineWarning, eval_time: 10m}

  - name: a pipeline goes stale after every worker has died, and a monitor shows it
    interval: 1m
    input_series:
      - {series: 'feeder_site_state_age_seconds{site="shop",instance="worker"}', values: 3x4 stale}
      - {series: 'feeder_site_state_age_seconds{site="shop",instance="monitor"}', values: 3x30}
      - {series: 'feeder_pipeline_alert{site="shop",pipeline="users",alert="stale",instance="monitor"}', values: _x20 1x10}
    alert_rule_test:
      - {alertname: FeederPipelineFailing, eval_time: 19m}
      - {alertname: FeederSiteUnwatched, eval_time: 20m}
      - alertname: FeederPipelineFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {site: shop, pipeline: users, alert: stale, severity: critical}
            exp_annotations: {summary: "shop/users: stale", runbook_url: "docs/runbook.md#stale"}

  - name: one process that can read the state is enough
    interval: 1m
    input_series:
      - {series: 'feeder_pipeline_readable{site="shop",pipeline="users",instance="a"}', values: 0x20}
      - {series: 'feeder_pipeline_readable{site="shop",pipeline="users",instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: FeederStateUnreadable, eval_time: 14m}
      - alertname: FeederStateUnreadable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {site: shop, pipeline: users, severity: critical}
            exp_annotations: {summary: "shop/users: no process can read all of its state", runbook_url: "docs/runbook.md#feederstateunreadable"}

  - name: every exporter goes
    interval: 1m
    input_series:
      - {series: 'feeder_site_state_age_seconds{site="shop"}', values: 3x9 stale}
    alert_rule_test:
      - {alertname: FeederExporterAbsent, eval_time: 14m}
      - alertname: FeederExporterAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No process exports the state of any pipeline", runbook_url: "docs/runbook.md#feederexporterabsent"}

  - name: one site's exporter goes, and another's is replaced
    interval: 1m
    input_series:
      - {series: 'feeder_site_state_age_seconds{site="shop"}', values: 3x9 stale}
      - {series: 'feeder_site_state_age_seconds{site="news",instance="a"}', values: 3x4 stale}
      - {series: 'feeder_site_state_age_seconds{site="news",instance="b"}', values: _x5 3x20}
    alert_rule_test:
      - {alertname: FeederExporterAbsent, eval_time: 20m}
      - {alertname: FeederSiteUnwatched, eval_time: 14m}
      - alertname: FeederSiteUnwatched
        eval_time: 15m
        exp_alerts:
          - exp_labels: {site: shop, severity: critical}
            exp_annotations: {summary: "shop: no process exports its current state", runbook_url: "docs/runbook.md#feedersiteunwatched"}

  - name: an exporter hangs
    interval: 1m
    input_series:
      - {series: 'feeder_site_state_age_seconds{site="shop"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: FeederSiteUnwatched, eval_time: 9m}
      - alertname: FeederSiteUnwatched
        eval_time: 10m
        exp_alerts:
          - exp_labels: {site: shop, severity: critical}
            exp_annotations: {summary: "shop: no process exports its current state", runbook_url: "docs/runbook.md#feedersiteunwatched"}

  - name: errors
    interval: 1m
    input_series:
      - {series: 'feeder_serve_errors_total{job="serve",route="/v1/features"}', values: 0+20x15}
      - {series: 'feeder_serve_request_duration_seconds_count{job="serve",route="/v1/features"}', values: 0+1000x15}
      - {series: 'feeder_serve_errors_total{job="serve",route="/v1/recommend"}', values: 0+5x15}
      - {series: 'feeder_serve_request_duration_seconds_count{job="serve",route="/v1/recommend"}', values: 0+1000x15}
      - {series: 'feeder_serve_errors_total{job="serve",route="/readyz"}', values: 0+1000x15}
      - {series: 'feeder_serve_request_duration_seconds_count{job="serve",route="/readyz"}', values: 0+1000x15}
    alert_rule_test:
      - {alertname: FeederServeErrors, eval_time: 4m}
      - alertname: FeederServeErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: serve, route: /v1/features, severity: critical}
            exp_annotations: {summary: "serve: 2% of the requests to /v1/features fail", runbook_url: "docs/runbook.md#feederserveerrors"}

  - name: latency
    interval: 1m
    input_series:
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="slow",route="/v1/recommend",le="0.1"}', values: 0+980x20}
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="slow",route="/v1/recommend",le="0.25"}', values: 0+1000x20}
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="slow",route="/v1/recommend",le="+Inf"}', values: 0+1000x20}
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="quick",route="/v1/recommend",le="0.1"}', values: 0+995x20}
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="quick",route="/v1/recommend",le="0.25"}', values: 0+1000x20}
      - {series: 'feeder_serve_request_duration_seconds_bucket{job="quick",route="/v1/recommend",le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: FeederServeSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: slow, severity: warning}
            exp_annotations: {summary: "slow: over 1% of recommendations take more than 100 ms", runbook_url: "docs/runbook.md#feederserveslow"}

  - name: the ladder
    interval: 1m
    input_series:
      - {series: 'feeder_serve_answers_total{job="bad",step="normal"}', values: 0+90x15}
      - {series: 'feeder_serve_answers_total{job="bad",step="partial"}', values: 0+5x15}
      - {series: 'feeder_serve_answers_total{job="bad",step="unranked"}', values: 0+5x15}
      - {series: 'feeder_serve_answers_total{job="good",step="normal"}', values: 0+96x15}
      - {series: 'feeder_serve_answers_total{job="good",step="partial"}', values: 0+4x15}
    alert_rule_test:
      - alertname: FeederServeDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations: {summary: "bad: 10% of the answers are degraded", runbook_url: "docs/runbook.md#feederservedegraded"}

  - name: overload that comes and goes
    interval: 1m
    input_series:
      - {series: 'feeder_serve_overloaded{job="bad"}', values: 1 0 1 0 1 0 1 0 1 0 1}
      - {series: 'feeder_serve_overloaded{job="good"}', values: 0 0 0 0 0 1 0 0 0 0 0}
    alert_rule_test:
      - alertname: FeederServeOverloaded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations: {summary: "bad: near its limits for over a quarter of the time", runbook_url: "docs/runbook.md#feederserveoverloaded"}

  - name: a breaker
    interval: 1m
    input_series:
      - {series: 'feeder_serve_dependency_down{job="serve",dependency="redis"}', values: 0 1 1 1}
      - {series: 'feeder_serve_dependency_down{job="serve",dependency="milvus"}', values: 0 1 0 1}
    alert_rule_test:
      - alertname: FeederServeDependencyDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: serve, dependency: redis, severity: warning}
            exp_annotations: {summary: "serve: redis is down", runbook_url: "docs/runbook.md#feederservedependencydown"}

  - name: rules that no longer arrive
    interval: 1m
    input_series:
      - {series: 'feeder_serve_rules_lag_seconds{job="serve",instance="a"}', values: 0+60x5}
      - {series: 'feeder_serve_rules_lag_seconds{job="serve",instance="b"}', values: 2x5}
      - {series: 'feeder_pumpkin_rules_lag_seconds{job="pumpkin",instance="a"}', values: 0+60x5}
      - {series: 'feeder_pumpkin_rules_lag_seconds{job="pumpkin",instance="b"}', values: 25x5}
    alert_rule_test:
      - alertname: FeederServeRulesStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: serve, instance: a, severity: critical}
            exp_annotations: {summary: "a: takedowns are not arriving", runbook_url: "docs/runbook.md#feederserverulesstale"}
      - {alertname: FeederPumpkinRulesStale, eval_time: 3m}
      - alertname: FeederPumpkinRulesStale
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: pumpkin, instance: a, severity: critical}
            exp_annotations: {summary: "a: takedowns are not arriving", runbook_url: "docs/runbook.md#feederpumpkinrulesstale"}

  - name: a first and a second refused reload
    interval: 1m
    input_series:
      - {series: 'feeder_serve_reloads_total{job="serve",instance="a",outcome="refused"}', values: _x5 1x29 2x5}
      - {series: 'feeder_serve_reloads_total{job="serve",instance="b",outcome="applied"}', values: 0+1x40}
    alert_rule_test:
      - alertname: FeederServeReloadRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: serve, instance: a, severity: warning}
            exp_annotations: {summary: "a: refused a new config, and would not restart with it", runbook_url: "docs/runbook.md#feederservereloadrefused"}
      - {alertname: FeederServeReloadRefused, eval_time: 30m}
      - alertname: FeederServeReloadRefused
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: serve, instance: a, severity: warning}
            exp_annotations: {summary: "a: refused a new config, and would not restart with it", runbook_url: "docs/runbook.md#feederservereloadrefused"}

  - name: drift that every replica sees
    interval: 1m
    input_series:
      - {series: 'feeder_serve_feature_drift{job="serve",instance="a",pipeline="users",column="age"}', values: 0.4x35}
      - {series: 'feeder_serve_feature_drift{job="serve",instance="b",pipeline="users",column="age"}', values: 0.3x35}
      - {series: 'feeder_serve_feature_drift{job="serve",instance="a",pipeline="users",column="city"}', values: 0.4x35}
      - {series: 'feeder_serve_feature_drift{job="serve",instance="b",pipeline="users",column="city"}', values: 0.1x35}
    alert_rule_test:
      - alertname: FeederServeFeatureDrift
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: serve, pipeline: users, column: age, severity: warning}
            exp_annotations: {summary: "users: the values of age have shifted", runbook_url: "docs/runbook.md#feederservefeaturedrift"}

  - name: the pumpkin's daily share is no fault
    interval: 1m
    input_series:
      - {series: 'feeder_pumpkin_answers_total{job="bad",outcome="forwarded"}', values: 0+50x10}
      - {series: 'feeder_pumpkin_answers_total{job="bad",outcome="down"}', values: 0+50x10}
      - {series: 'feeder_pumpkin_answers_total{job="good",outcome="forwarded"}', values: 0+50x10}
      - {series: 'feeder_pumpkin_answers_total{job="good",outcome="share"}', values: 0+50x10}
    alert_rule_test:
      - alertname: FeederPumpkinAnswering
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations: {summary: "bad: feeder-serve fails 50% of the requests", runbook_url: "docs/runbook.md#feederpumpkinanswering"}

  - name: the self-check
    interval: 1m
    input_series:
      - {series: 'feeder_pumpkin_last_good_check_timestamp_seconds{job="pumpkin",instance="a"}', values: 0x20}
      - {series: 'feeder_pumpkin_last_good_check_timestamp_seconds{job="pumpkin",instance="b"}', values: 0+60x20}
    alert_rule_test:
      - alertname: FeederPumpkinCheckFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: pumpkin, instance: a, severity: critical}
            exp_annotations: {summary: "a: could not fill a page if feeder-serve failed", runbook_url: "docs/runbook.md#feederpumpkincheckfailing"}

  - name: old lists
    interval: 1m
    input_series:
      - {series: 'feeder_pumpkin_lists_age_seconds{job="pumpkin",instance="a"}', values: 3601+60x10}
      - {series: 'feeder_pumpkin_lists_age_seconds{job="pumpkin",instance="b"}', values: 300x10}
    alert_rule_test:
      - alertname: FeederPumpkinListsStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: pumpkin, instance: a, severity: warning}
            exp_annotations: {summary: "a: its lists are over an hour old", runbook_url: "docs/runbook.md#feederpumpkinlistsstale"}
