import json

import pytest

from dover.errors import BadInput
from dover.trace.importers import read_run


@pytest.fixture
def save(tmp_path):
    def write(data):
        path = tmp_path / "log.json"
        path.write_text(json.dumps(data))
        return path

    return write


@pytest.fixture
def read(save):
    return lambda data: read_run(save(data))


@pytest.fixture
def refusal(save):
    """The message that a log is refused with."""

    def message(data, pick=None):
        with pytest.raises(BadInput) as caught:
            read_run(save(data), pick)
        assert caught.value.fix
        return str(caught.value)

    return message
