# What reqbot cannot be relied on to say about itself. The scrape job must be named reqbot; see docs/deploying.md.
groups:
  - name: reqbot
    rules:
      - alert: ReqbotDown
        expr: up{job="reqbot"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: reqbot on {{ $labels.instance }} does not answer
          description: It is dead, cannot read its store, or refuses the scrape's token. See `journalctl -u reqbot`.

      - alert: ReqbotNotScraped
        expr: absent(up{job="reqbot"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has no target in the job reqbot
          description: Nobody would hear of a dead bot. Add the scrape job.

      # Machines on one store all report the same age.
      - alert: ReqbotOutboxStuck
        expr: max(reqbot_outbox_age_seconds{job="reqbot"}) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: reqbot has not finished a post or another effect for over 15 minutes
          description: It keeps trying, and nothing is lost. `reqbot alerts` names the cause.
