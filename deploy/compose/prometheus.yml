global:
  scrape_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: opkiln
    static_configs:
      - targets: ["server-a:9433", "server-b:9433"]
