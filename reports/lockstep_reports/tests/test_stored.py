import json
import math

import pytest

from lockstep_reports.stored import encode_result, read_result
from lockstep_reports.tests import samples
from lockstep_spec import InputError

WHOLE = encode_result(samples.result(samples.diverged(rounds=1))).decode()


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "result.json").write_bytes(data)
        return read_result(tmp_path)

    return read


@pytest.mark.parametrize("sample", [samples.mixed, samples.not_finite, samples.hostile])
def test_a_result_is_strict_json_and_comes_back_whole(read, sample):
    data = encode_result(sample())
    json.loads(data, parse_constant=pytest.fail)
    assert (
        json.loads(encode_result(read(data)))["cases"][0]["findings"]
        == (json.loads(data)["cases"][0]["findings"])
    )
    assert read(data).exit_status == 1


def test_nan_stays_apart_from_the_text_nan(read):
    params = read(encode_result(samples.not_finite())).cases[0].params
    assert math.isnan(params["missing"])
    assert params["text"] == "inf"


def test_the_fields_that_other_programs_rely_on():
    document = json.loads(WHOLE)
    [case] = document["cases"]
    assert (document["schema"], document["reference"]["version"]) == (1, "3.5.0")
    assert (case["id"], case["verdict"]) == ("wine/deep", "diverged")
    assert case["checks"]["gradients"].items() >= {"verdict": "identical", "compared": 1200}.items()
    first = {"round": 3, "check": "thresholds", "node": "LR", "cause": samples.CAUSE}
    assert case["first_divergence"].items() >= first.items()


def test_a_file_saved_again_by_an_editor_reads_the_same(read):
    pretty = json.dumps(json.loads(WHOLE), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert read(pretty.encode("utf-8-sig")) == read(WHOLE.encode())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE[:-50], "is cut short"),
        ("", "is cut short"),
        ("[" * 100_000, "is cut short"),
        ("[]", "is not a result of xgb-lockstep"),
        (WHOLE.replace('"schema":1', '"schema":2'), "has schema 2"),
        (WHOLE.replace('"diverged"', '"fine"'), r"'fine'.*\$\.cases\[0\]\.verdict"),
    ],
    ids=["truncated", "empty", "nested", "foreign", "newer", "edited"],
)
def test_what_is_no_whole_result_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text.encode())
