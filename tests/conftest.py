import pytest


@pytest.fixture(scope="session")
def built_zip(tmp_path_factory):
    from build_zip import build_zip

    return build_zip(tmp_path_factory.mktemp("dist"))
