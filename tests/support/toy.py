"""Small packs for tests. Stage `main` holds the steps under test, and stage `result` completes the plan."""

import textwrap

import tilerules

_DEFAULT_MANIFEST = {
    "format": "2",
    "name": "toy",
    "version": "1.0.0",
    "ops": "{Toy: {inputs: [x], optional_inputs: [bias], outputs: [y], "
    "attrs: {n: 0, m: 0, ratio: 1.0, flag: false, mode: fast}}}",
    "enums": "{mode: [fast, exact]}",
    "templates": "{plain: The only kernel.}",
    "bugfixes": "{lost_tail: The tail is lost.}",
    "stages": "[main, result]",
}
RESULT = "steps:\n- let: {template: plain, tiling_key: 0, block_dim: 1, workspace: 0}\n"


def build_toy_files(steps="[]", *, manifest=None, **files):
    """Return the text of each file by name. `manifest` overrides entries of `pack.yaml`."""
    manifest_text = "".join(f"{key}: {value}\n" for key, value in (_DEFAULT_MANIFEST | (manifest or {})).items())
    main = "steps:\n" + textwrap.indent(textwrap.dedent(steps).strip("\n"), "  ") + "\n"
    return {"pack": manifest_text, "main": main, "result": RESULT} | files


def write_files(rules_directory, files, pack_name="toy"):
    """Write `files` as the pack `pack_name`, and return `rules_directory`."""
    (rules_directory / pack_name).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (rules_directory / pack_name / f"{name}.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return rules_directory


def load_toy(rules_directory, steps="[]", **parts):
    """Write and load pack `toy`. `steps` and `parts` are the arguments of `build_toy_files`."""
    return tilerules.load(write_files(rules_directory, build_toy_files(steps, **parts)))


def build_toy_case(shape=(4, 3, 5), dtype="float16", **attrs):
    """Return a case of pack `toy` whose input `x` has `shape` and `dtype`."""
    inputs = {"x": {"dtype": dtype, "shape": list(shape)}}
    return {"op": "Toy", "platform": "Ascend910B1", "inputs": inputs, "attrs": attrs}


_SMALL_MANIFEST = {
    "name": "small",
    "ops": "{Small: {inputs: [x], attrs: {a: 0, b: 0, c: 0, flag: false, mode: fast}}}",
    "enums": "{mode: [fast, exact, safe]}",
    "bugfixes": "{repair: A fault.}",
}


def load_small_rules(directory, stage, knobs=None, **settings):
    """Write and load pack `small`, for tests of the analyses. `stage` must set `out`, which becomes the workspace."""
    result = RESULT.replace("workspace: 0", "workspace: out")
    files = build_toy_files(manifest=_SMALL_MANIFEST, main=textwrap.dedent(stage), result=result)
    if knobs:
        files["knobs"] = textwrap.dedent(knobs)
    return tilerules.Rules(write_files(directory, files, "small"), **settings)


# The pack that the tests of `whatif` and `diff` edit.
_EDITABLE_MAIN = """\
params:
  small_max: {value: 64, range: [0, 100000], doc: Up to here one core will do.}
  buffer: {value: 1024, range: [1, 100000], doc: The widest piece.}
steps:
  - check: rank
    require: {x.rank: 2..3}
  - let:
      rows: x.shape[0]
      width: x.shape[-1]
      bytes: {bugfix: lost_tail, fixed: 2 * width, vendor: wrap32(2 * width)}
  - table: template
    rows:
      - {id: small, when: {rows: "<= small_max", flag: false}, then: {template: one}}
      - {id: exact, when: {mode: exact, flag: true}, then: {template: one}}
      - {id: wide, when: {width: "> 512"}, then: {template: wide}}
      - {id: otherwise, then: {template: plain}}
  - table: cores
    rows:
      - {id: single, when: {template: one}, then: {cores: 1}}
      - {id: spread, when: {template: [wide, plain]}, then: {cores: "min(rows, platform.aiv_cores)"}}
  - candidates: pieces
    for: {units: "range(1, 5)"}
    let: {size: units * 16}
  - search: best
    in: pieces
    where: {size: "<= width"}
    pick: {max: size}
  - let:
      piece: min(width, buffer)
      each: ceil_div(rows, cores)
  - ensure: piece_fits
    require: {piece: "<= 2048"}
"""
_EDITABLE_RESULT = """\
steps:
  - let: {block_dim: cores, workspace: bytes}
  - key: kernel
    fields: {template: 1, flag: 10}
  - tiling_data: Data
    fields: {piece: piece, each: each, step: best.size, scale: ratio}
"""
_EDITABLE_KNOBS = """\
platform: Ascend910B1
knobs:
  rows: {default: 8, range: [1, 100000]}
  width: {default: 32, range: [1, 100000]}
  flag: {default: false}
call:
  inputs: {x: {dtype: float16, shape: [rows, width]}}
  attrs: {flag: flag}
"""
_EDITABLE_FILES = build_toy_files(
    manifest={
        "templates": "{plain: By rows., one: One core., wide: In pieces.}",
        "structs": "{Data: [{uint32: [piece, each, step]}, {float32: [scale]}]}",
    },
    main=_EDITABLE_MAIN,
    result=_EDITABLE_RESULT,
    knobs=_EDITABLE_KNOBS,
    measures="measures:\n  idle_cores: {formula: platform.aiv_cores - block_dim, doc: Not started.}\n",
    examples="examples:\n  - {id: edge, knobs: {rows: 64}, expect: {template: one}}\n",
)


def write_edited_pack(rules_directory, *replacements):
    """Write the editable pack, and return `rules_directory`. `replacements` alternates old and new strings."""
    files = dict(_EDITABLE_FILES)
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert any(old in text for text in files.values()), old
        files = {name: text.replace(old, new) for name, text in files.items()}
    return write_files(rules_directory, files)


def compare_edit(tmp_path, *replacements, **options):
    """Return the `diff` of the editable pack before and after `replacements`."""
    return tilerules.diff(
        write_edited_pack(tmp_path / "old"),
        write_edited_pack(tmp_path / "new", *replacements),
        **{"effort": 0.1} | options,
    )
