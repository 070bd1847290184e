name: ${JOB:-orders}
kafka:
  brokers: ${KAFKA_BROKERS:-127.0.0.1:9092}
source:
  type: kafka
  topics: ["${JOB:-orders}.raw"]
dedup:
  key: $key  # Orders get updated, and a repair must not bring back an older version.
steps:
  - type: python
    call: steps:price
destinations:
  - type: kafka
    topic: ${JOB:-orders}.priced
