# Start both processors first, as `run` does.
name: remote-example
source: {type: file, path: notes.jsonl}
steps:
  - name: sentences
    type: http
    url: ${SENTENCES_URL:-http://127.0.0.1:8701}
  - name: keywords
    type: http
    url: ${KEYWORDS_URL:-http://127.0.0.1:8700}
    params: {count: 2}
destinations:
  - {type: file, path: out/notes.jsonl}
dead_letters: {type: file, path: out/dead.jsonl}
