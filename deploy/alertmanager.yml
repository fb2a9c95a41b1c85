# An example for Alertmanager 0.25 or later, in which each trouble is a page of its own. Replace the webhooks with your
# own receivers, or copy the routes into the config that you have. A symptom fires no alert, so nothing is inhibited.
route:
  receiver: chat
  group_by: [target]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_by: ["..."]
      repeat_interval: 1h
    - matchers: [severity="info"]
      receiver: tickets
      repeat_interval: 4d

receivers:
  - name: pager
    webhook_configs: [{url: "http://127.0.0.1:5001/pager", send_resolved: true}]
  - name: chat
    webhook_configs: [{url: "http://127.0.0.1:5001/chat", send_resolved: true}]
  - name: tickets
    webhook_configs: [{url: "http://127.0.0.1:5001/tickets", send_resolved: true}]
