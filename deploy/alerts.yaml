# Prometheus alert rules, for a scrape job named "senonode".
groups:
  - name: senonode
    rules:
      - alert: SenonodeDown
        expr: up{job="senonode"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node does not answer.
      - alert: SenonodeNotReady
        expr: senonode_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node cannot take images. /readyz has the cause.
      - alert: SenonodeTurnsSendersAway
        expr: increase(senonode_refusals_total{refused=~"association|transfer"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Senders keep failing ({{ $labels.refused }}). Run senonode status.
      - alert: SenonodeRefusesImages
        expr: increase(senonode_objects_total{outcome!="stored"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Images are refused ({{ $labels.outcome }}). Run senonode status.
      - alert: SenonodeDiskLow
        expr: senonode_spool_free_bytes < 10e9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Less than 10 GB is free. Add disk, or shorten retention_days.
      - alert: SenonodeAnalysisBehind
        expr: senonode_analysis_wait_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A study has waited ten minutes for analysis.
      - alert: SenonodeDeliveryStalled
        expr: senonode_delivery_wait_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: Reports for {{ $labels.destination }} have waited half an hour.
      - alert: SenonodeDeliveryFailed
        expr: senonode_deliveries{state="failed"} > 0
        labels: {severity: critical}
        annotations:
          summary: Reports for {{ $labels.destination }} were given up. Run senonode retry.
      - alert: SenonodeNewFailures
        expr: >-
          delta(senonode_studies{state="failed"}[1h]) > 0
          or delta(senonode_images{status="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Studies or images have failed. Run senonode status.
      - alert: SenonodeReviewOutdated
        expr: senonode_reviews_outdated > 0
        labels: {severity: warning}
        annotations:
          summary: Signed studies have a new finding or a correction, and want review again.
      - alert: SenonodeStudiesUnfetched
        expr: senonode_studies_unfetched > 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: The archive lists studies that it does not send. The log names them.
      - alert: SenonodeDensityMixShifted
        expr: senonode_density_mix_shifted == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The category mix of {{ $labels.scanner }} has shifted. See the quality page.
