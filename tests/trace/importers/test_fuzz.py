"""A damaged log gives runs or BadInput, and nothing else. DOVER_FUZZ sets the number of rounds."""

import json
import os
import random
from contextlib import suppress

import pytest

from dover.errors import BadInput
from dover.trace import otlp
from dover.trace.importers import read_label, read_runs
from tests.support.logs import HARNESSES, SAMPLES, outline, sample

ROUNDS = int(os.environ.get("DOVER_FUZZ", "60"))
ODD = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", " ", "\ud800", "{", "[[]]", "²", "tool"]
ODD += [[], {}, [[]], [None], [{}], {"": {}}, ["user", {}], {"role": []}, '{"role": 1}', "1e999"]


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(text, rng):
    data = json.loads(text)
    spots = list(places(data))
    for holder, key in rng.sample(spots, rng.randint(1, 5)):
        donor, at = rng.choice(spots)
        with suppress(LookupError):
            if rng.random() < 0.25:
                del holder[key]
            else:
                holder[key] = json.loads(json.dumps(rng.choice([donor[at], rng.choice(ODD)])))
    raw = json.dumps(data).encode()
    if rng.random() < 0.1:
        cut = rng.randrange(len(raw))
        raw = raw[:cut] + rng.choice([b"", rng.randbytes(2) + raw[cut:]])
    return raw


@pytest.mark.parametrize("file", [path.name for path in SAMPLES + HARNESSES])
@pytest.mark.slow
def test_damaged_logs(file, tmp_path):
    rng, text = random.Random(file), json.dumps(sample(file))
    path, exported = tmp_path / "log", tmp_path / "exported"
    readable = 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(text, rng))
        with suppress(BadInput):
            read_label(path)
        try:
            run = read_runs(path)[0]
        except BadInput:
            continue
        readable += 1
        assert [step.index for step in run.steps] == list(range(len(run.steps)))
        assert any(step.text.strip() for step in run.steps)
        exported.write_text(otlp.dumps(run), encoding="utf-8")
        assert len(outline(read_runs(exported)[0])) == len(run.steps)
    assert 0 < readable < ROUNDS
