# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, without groups. The key and the tiling data.

when: {template: ungrouped}

steps:
  - table: operands
    doc: There is a kernel for each float dtype of x and, with an int32 x, for each dtype of the bias.
    outputs: {operands: [float16, bfloat16, int32_bias, float16_bias, float32_bias, bfloat16_bias]}
    rows:
      - {id: fp16,              when: {x.dtype: float16},     then: {operands: float16}}
      - {id: bf16-or-other,     when: {x.dtype: not int32},   then: {operands: bfloat16}}
      - {id: bias-int32,        when: {bias_dtype: int32},    then: {operands: int32_bias}}
      - {id: bias-fp16,         when: {bias_dtype: float16},  then: {operands: float16_bias}}
      - {id: bias-bf16,         when: {bias_dtype: bfloat16}, then: {operands: bfloat16_bias}}
      - {id: bias-fp32-or-none, then: {operands: float32_bias}}

  - key: ungrouped_key
    arch: 2201
    rows:
      - id: pipelined
        when: {pipelined: true}
        then: {tiling_key: 30013}
      - id: static-fp16-single
        when: {is_static: true, operands: float16, single_scale: true}
        then: {tiling_key: 10000}
      - id: static-fp16
        when: {is_static: true, operands: float16, single_scale: false}
        then: {tiling_key: 10002}
      - id: static-bf16-single
        when: {is_static: true, operands: bfloat16, single_scale: true}
        then: {tiling_key: 10001}
      - id: static-bf16
        when: {is_static: true, operands: bfloat16, single_scale: false}
        then: {tiling_key: 10003}
      - id: static-bias-int32-single
        when: {is_static: true, operands: int32_bias, single_scale: true}
        then: {tiling_key: 10004}
      - id: static-bias-int32
        when: {is_static: true, operands: int32_bias, single_scale: false}
        then: {tiling_key: 10005}
      - id: static-bias-fp16-single
        when: {is_static: true, operands: float16_bias, single_scale: true}
        then: {tiling_key: 10006}
      - id: static-bias-fp16
        when: {is_static: true, operands: float16_bias, single_scale: false}
        then: {tiling_key: 10007}
      - id: static-bias-fp32-single
        when: {is_static: true, operands: float32_bias, single_scale: true}
        then: {tiling_key: 10008}
      - id: static-bias-fp32
        when: {is_static: true, operands: float32_bias, single_scale: false}
        then: {tiling_key: 10009}
      - id: static-bias-bf16-single
        when: {is_static: true, operands: bfloat16_bias, single_scale: true}
        then: {tiling_key: 10010}
      - id: static-bias-bf16
        when: {is_static: true, operands: bfloat16_bias, single_scale: false}
        then: {tiling_key: 10011}
      - id: dynamic-fp16-single
        when: {is_static: false, operands: float16, single_scale: true}
        then: {tiling_key: 30009}
      - id: dynamic-fp16
        when: {is_static: false, operands: float16, single_scale: false}
        then: {tiling_key: 30010}
      - id: dynamic-bf16-single
        when: {is_static: false, operands: bfloat16, single_scale: true}
        then: {tiling_key: 30011}
      - id: dynamic-bf16
        when: {is_static: false, operands: bfloat16, single_scale: false}
        then: {tiling_key: 30012}
      - id: dynamic-bias-int32-single
        when: {is_static: false, operands: int32_bias, single_scale: true}
        then: {tiling_key: 30001}
      - id: dynamic-bias-int32
        when: {is_static: false, operands: int32_bias, single_scale: false}
        then: {tiling_key: 30005}
      - id: dynamic-bias-fp16-single
        when: {is_static: false, operands: float16_bias, single_scale: true}
        then: {tiling_key: 30003}
      - id: dynamic-bias-fp16
        when: {is_static: false, operands: float16_bias, single_scale: false}
        then: {tiling_key: 30007}
      - id: dynamic-bias-fp32-single
        when: {is_static: false, operands: float32_bias, single_scale: true}
        then: {tiling_key: 30002}
      - id: dynamic-bias-fp32
        when: {is_static: false, operands: float32_bias, single_scale: false}
        then: {tiling_key: 30006}
      - id: dynamic-bias-bf16-single
        when: {is_static: false, operands: bfloat16_bias, single_scale: true}
        then: {tiling_key: 30004}
      - id: dynamic-bias-bf16
        when: {is_static: false, operands: bfloat16_bias, single_scale: false}
        then: {tiling_key: 30008}

  - tiling_data: SwiGluTilingData
    fields:
      is32BAligned: aligned
      rowLen: rows
      colLen: half_width
      baseRowLen: step_rows
      baseColLen: step_width
      activateLeft: activate_left
      biasIsEmpty: dequantises and not bias.given
      quantScaleIsEmpty: not quant_scale.given
      activateScaleIsEmpty: dequantises and not activation_scale.given
      usedCoreNum: block_dim
