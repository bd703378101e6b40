import pytest
from typer.testing import CliRunner

import legacy_nn
from legacy_nn.cli.app import app


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs legacy-nn in a scratch folder, checks its exit status, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def stored(tmp_path):
    def store(value, name="model.t7"):
        legacy_nn.save(tmp_path / name, value)
        return tmp_path / name

    return store
