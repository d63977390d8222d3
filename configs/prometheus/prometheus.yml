# Scrapes three sentinels and three servers, each with an http-listen line and
# a user for the purpose:
#
#   user metrics on >PASSWORD +picket|status     on a sentinel
#   user metrics on >PASSWORD +info              on a server

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: picket-sentinel
    basic_auth: &login
      username: metrics
      password_file: /etc/prometheus/picket-password
    static_configs:
      - targets: [192.0.2.10:28379, 192.0.2.11:28379, 192.0.2.12:28379]
  - job_name: picket-server
    basic_auth: *login
    static_configs:
      - targets: [192.0.2.20:8379, 192.0.2.21:8379, 192.0.2.22:8379]
