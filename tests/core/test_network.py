import asyncio
import socket
import urllib.request

import aiohttp
import pytest
import requests

from headrace.core import network


def with_aiohttp(url):
    async def get():
        async with aiohttp.ClientSession() as session:
            await session.get(url)

    asyncio.run(get())


def with_requests(url):
    with requests.Session() as session:
        session.trust_env = False
        session.get(url)


def with_urllib(url):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)


@pytest.mark.parametrize("get", [with_aiohttp, with_requests, with_urllib])
def test_a_refusal_is_seen_through_a_client(get):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/a"
        with pytest.raises(OSError) as caught:  # noqa: PT011
            get(url)
    assert network.is_fault(caught.value)
    assert network.is_cut_off(caught.value, b'{"link": "http://127.0.0.10/", "127.0.0.1": 1}')
    assert not network.is_cut_off(caught.value, b'{"link": "%b"}' % url.encode())
    assert not network.is_cut_off(caught.value, b'{"host": "127.0.0.1"}')


def test_other_errors_say_nothing_of_the_network():
    verdict = ValueError("a dead link")
    verdict.__cause__ = ConnectionRefusedError()
    assert not network.is_fault(verdict)
    assert not network.is_fault(FileNotFoundError())
    assert not network.is_cut_off(ConnectionResetError(), b"{}")
