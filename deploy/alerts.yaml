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
      - alert: SenonodeRefusesImages
        expr: increase(senonode_objects_total{outcome!="stored"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Images are refused ({{ $labels.outcome }}). The log has the cause.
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
      - alert: SenonodeDensityMixShifted
        expr: senonode_density_mix_shifted == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The category mix of {{ $labels.scanner }} has shifted. See the quality page.
