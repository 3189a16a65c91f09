# Scrapes duecall with a key of its first project, which the file duecall.key holds.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: duecall
    scrape_interval: 30s
    authorization:
      credentials_file: duecall.key
    static_configs:
      # Each node itself, not a load balancer in front of them.
      - targets: ["127.0.0.1:8080"]
