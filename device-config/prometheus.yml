# One Prometheus for every line in the plant. docs/monitoring.md explains it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - prometheus-alerts.yml

scrape_configs:
  - job_name: spectrasort
    # Any user name will do. Lines with another password need a job of their own, with a name that begins the same.
    basic_auth:
      username: prometheus
      password_file: spectrasort.password
    static_configs:
      - targets:
          - sorter-1:8750  # two lines on one computer, each with its own console.port
          - sorter-1:8751
          - sorter-2:8750
