# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Rejects the calls whose element counts overflow in the vendor's code.

steps:
  - {fit: int64, when: {template: not ungrouped}, values: [x.size]}
  - {fit: int64, when: {template: ungrouped},     values: [rows, scale.size]}

  - doc: The dimensions are multiplied from the left, so the product can overflow before it reaches a dimension of 0.
    when: {rows: 0}
    steps:
      - candidates: leading_axes
        for: {place: range(x.rank)}
        let:
          length: x.shape[place]
          count_before: prod(x.shape[:place])
      - search: first_empty
        in: leading_axes
        where: {length: 0}
        pick: first
      - {fit: int64, values: [first_empty.count_before]}
