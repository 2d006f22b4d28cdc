"""Tests the conversions between a case and its facts."""

import pytest

from tilerules.core.runtime.case import build_case


def extract_facts(rules, case):
    configured_pack, typed_case, _ = rules.convert_case(case, None)
    return configured_pack.fact_extractor.extract_facts(typed_case)


@pytest.mark.parametrize("pack_name", ["tile", "dynamic_quant", "dequant_swiglu_quant", "mla_prolog"])
def test_build_case_from_extracted_facts_returns_the_original_case(rules, pack_name):
    case = rules.case(pack_name)
    assert build_case(rules.get_pack(pack_name).interface, extract_facts(rules, case), case["platform"]) == case


def test_extract_facts_gives_defaults_for_an_omitted_tensor(rules):
    case = rules.case("dynamic_quant")
    del case["inputs"]["x"]
    facts = extract_facts(rules, case)
    assert (facts["x.given"], facts["x.dtype"], facts["x.format"], facts["x.shape"]) == (False, "none", "ND", [])


@pytest.mark.parametrize(("value", "expected"), [([1, 2], [1, 2]), ([0.5], []), ("text", [])])
def test_extract_facts_keeps_an_unread_value_only_if_it_lists_integers(rules, value, expected):
    case = rules.case("dynamic_quant")
    case["inputs"]["x"]["value"] = value
    facts = extract_facts(rules, case)
    assert (facts["x.has_value"], facts["x.value"]) == (True, expected)
