import pytest

from support import pacs


@pytest.fixture
def make_peer():
    peers = []

    def make(*arguments, **options):
        peers.append(pacs.Peer(*arguments, **options))
        return peers[-1]

    yield make
    for peer in peers:
        peer.close()


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    return pacs.make_certificates(tmp_path_factory.mktemp("keys"))
