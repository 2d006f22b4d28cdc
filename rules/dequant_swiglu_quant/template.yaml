# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Selects the template. The rows are in the vendor's priority order. If the selected template rejects the call, no other
  template is tried.

params:
  full_load_max_width:
    value: 5120
    range: [0, 1048576]
    vendor: Y_LAST_DIM_FULL_LOAD_MAX_VALUE
    doc: >-
      The maximum width of y for which arch 3510 holds whole rows in UB. A higher value avoids a second pass, but calls
      whose rows do not fit are rejected.

steps:
  - table: template
    doc: The vendor treats every arch other than 3510 like 2201.
    rows:
      - id: a2-groups
        when: {arch35: false, has_groups: true}
        then: {template: grouped}
      - id: a2-no-groups
        when: {arch35: false}
        then: {template: ungrouped}
      - id: short-rows
        when: {last_axis: true, half_width: "<= full_load_max_width"}
        then: {template: full_load}
      - id: long-rows
        when: {last_axis: true}
        then: {template: not_full_load}
      - id: other-axis
        then: {template: not_last_axis}
