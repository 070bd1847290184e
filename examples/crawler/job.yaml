name: ${JOB:-crawler}
kafka: {brokers: '${KAFKA_BROKERS:-127.0.0.1:9092}'}
source: {type: kafka, topics: ['${JOB:-crawler}.pages']}
dedup:
  key: $key               # The page's URL. A new version replaces the old, and a tombstone deletes it.
  ignore: [fetched_at]    # Or every recrawl would look like a change.
steps:
  - type: rules
    transforms:
      record: [{plugin: rename, fields: {html: text}}]
      field: {text: [{plugin: strip_html}]}
  - {type: chunk, id_field: url, size: 30, overlap: 0}    # Small, to suit these small pages.
  - {type: embed}
destinations:
  - type: opensearch
    url: ${OPENSEARCH_URL:-http://127.0.0.1:9200}
    index: ${JOB:-crawler}
    settings: {index.knn: true}
    mappings:
      properties:
        url: {type: keyword}
        embedding:
          type: knn_vector
          dimension: 384
          method: {name: hnsw, engine: lucene, space_type: cosinesimil}
