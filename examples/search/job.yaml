name: library
source:
  type: api
  url: http://127.0.0.1:${PORT:-8751}/papers
  records: papers
  total: total
  paging: {type: offset, param: start, size_param: size}
  page_size: 5
  fields: {id: number, title: title, abstract: summary}
dedup: {fields: [title, abstract]}    # A paper that is listed twice has two numbers.
steps:
  - {type: chunk, field: abstract, size: 30}
  # EMBED=true adds semantic and hybrid search. It fetches a model of 90 MB, once.
  - type: embed
    enabled: ${EMBED:-false}
destinations:
  - type: search
    path: index
    facets: [metadata.topics, metadata.year]
