# For `opkiln-server --metrics 127.0.0.1:9433`. The alerts expect this job's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: opkiln
    static_configs:
      - targets: ["127.0.0.1:9433"]
