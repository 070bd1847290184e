name: ${JOB:-orders}
kafka:
  brokers: ${KAFKA_BROKERS:-127.0.0.1:9092}
source:
  type: kafka
  topics: ["${JOB:-orders}.raw"]
dedup:
  ignore: [sent_at, delivery.attempt]  # What a retry changes.
  scope: [$headers.tenant]             # One tenant's order never hides another's.
  ttl: 1h                              # The same order after that is a new one.
destinations:
  - type: kafka
    topic: ${JOB:-orders}.clean
duplicates:
  type: file
  path: duplicates.jsonl
