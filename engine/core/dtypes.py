"""The dtypes, tensor formats and C integer types that all CANN operators share."""

DTYPE_BITS = frozendict(
    {
        "float16": 16,
        "bfloat16": 16,
        "float32": 32,
        "float64": 64,
        "int4": 4,
        "int8": 8,
        "int16": 16,
        "int32": 32,
        "int64": 64,
        "uint8": 8,
        "uint16": 16,
        "uint32": 32,
        "uint64": 64,
        "bool": 8,
        "complex64": 64,
        "hifloat8": 8,
        "float8_e4m3fn": 8,
        "float8_e5m2": 8,
        "float8_e8m0": 8,
        "float4_e2m1": 4,
        "float4_e1m2": 4,
    }
)

_DTYPE_ALIASES = frozendict(
    {
        "fp16": "float16",
        "half": "float16",
        "bf16": "bfloat16",
        "fp32": "float32",
        "float": "float32",
        "fp64": "float64",
        "double": "float64",
        "hif8": "hifloat8",
    }
)

# The CANN name of any other dtype is `DT_` followed by its upper-case name.
CANN_DTYPE_NAMES = frozendict({"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"})

FORMATS = (
    "ND",
    "NCHW",
    "NHWC",
    "NCL",
    "NCDHW",
    "NDHWC",
    "HWCN",
    "NC1HWC0",
    "NDC1HWC0",
    "FRACTAL_NZ",
    "FRACTAL_Z",
)

C_INTEGER_RANGES = frozendict(
    {f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)}
    | {f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)}
)


def normalize_dtype(name: str) -> str:
    """Return the canonical form of the dtype `name`, such as `fp16` or `DT_BF16`. An unknown name is unchanged."""
    normalized = name.strip().lower().removeprefix("dt_").removeprefix("torch.")
    return normalized if normalized in DTYPE_BITS else _DTYPE_ALIASES.get(normalized, name)


def normalize_format(name: str) -> str:
    """Return the canonical form of the tensor format `name`, such as `FORMAT_ND`. An unknown name is unchanged."""
    normalized = name.strip().upper().removeprefix("FORMAT_")
    return normalized if normalized in FORMATS else name
