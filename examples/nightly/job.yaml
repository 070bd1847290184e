name: nightly
source:
  type: file
  path: inbox/*.csv
  require_line_end: true    # Excel ends every row, so one without an end is half copied.
  types: {Crates: integer, Price: number}
  decimal: ","
steps:
  - type: rules
    validations:
      field:
        Order: {NotBlank: {}}
destinations:
  - {type: file, path: orders.jsonl}
