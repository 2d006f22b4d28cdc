# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The calls that the kernel supports.

steps:
  - tensors:
      - {tensor: x, dtype: [float16, bfloat16, float32], size: 1..4294967295}

  - check: core_count
    require: {platform.aiv_cores: "> 0"}
