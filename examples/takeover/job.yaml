name: ${JOB:-articles}
kafka:
  brokers: ${KAFKA_BROKERS:-127.0.0.1:9092}
  group: ${JOB:-articles}-copier  # The old consumer's, which the lag dashboards watch.
source:
  type: kafka
  topics: ["${JOB:-articles}.raw"]
dedup:
  fields: [title]  # The old consumer adds a field, so its output is not its input.
destinations:
  - type: kafka
    topic: ${JOB:-articles}.clean
