from contextlib import AsyncExitStack

import pytest

from chartsieve.models.serving import open_models
from chartsieve.settings import Settings
from tests.support.family_server import FamilyServer
from tests.support.model_server import ModelServer


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(stack):
    async def start(*name, tls=None, **abilities):
        server = await ModelServer(*name, **abilities).start(tls=tls)
        stack.push_async_callback(server.stop)
        return server

    return start


@pytest.fixture
def open_on(stack, tmp_path):
    async def opened(*servers, **settings):
        usual = {"model_urls": [server.url for server in servers], "reply_cache": False, "data_dir": tmp_path}
        return (await stack.enter_async_context(open_models(Settings(**usual | settings)))).models

    return opened


@pytest.fixture
def family_server(stack):
    async def start(**shape):
        server = await FamilyServer(**shape).start()
        stack.push_async_callback(server.stop)
        return server

    return start
