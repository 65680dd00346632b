import pytest

from echolume.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in the test's folder. Give its status, and its errors or else its output."""
    monkeypatch.chdir(tmp_path)

    def run_line(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        printed = capsys.readouterr()
        return stopped.value.code, printed.err or printed.out

    return run_line
