# Prometheus rules. They expect each server's `job` label to be its Service's name, as the ServiceMonitor sets it.
groups:
  - name: remit
    rules:
      - alert: RemitWebhookDown
        expr: absent(up{job="remit-webhook"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No webhook replica is up, so every new request and policy change is refused.

      - alert: RemitGatewayDown
        expr: absent(up{job="remit-gateway"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gateway replica is up, so agents get no tokens, subagents or egress.

      - alert: RemitReconcilerHasNoLeader
        expr: absent(remit_reconciler_leader == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No reconciler leads, so agents are neither started nor stopped.

      - alert: RemitCacheStale
        expr: max by (job, instance) (remit_cache_age_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} at {{ $labels.instance }} has lost sight of the cluster and is unready.'

      - alert: RemitCertificateExpiring
        expr: min by (job) (remit_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of {{ $labels.job }} expires in under 14 days, and has not been renewed.'

      - alert: RemitPolicyErrors
        expr: sum(rate(remit_decisions_total{reason="PolicyError"}[15m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests are refused because a policy does not compile or an expression fails.

      - alert: RemitReviewsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(remit_review_duration_seconds_bucket[10m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One review in a hundred takes over a second. The API server gives up after ten.

      - alert: RemitReconcilerBehind
        expr: max(remit_reconciler_queue_depth) > 100
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 100 requests have been waiting for the reconciler for ten minutes.

      - alert: RemitReconcilerErrors
        expr: sum(rate(remit_reconciler_errors_total[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The reconciler keeps failing at some of its work. Its log says which.
