"""The proxy against upstreams that answer, fail, stall and hang up, byte for byte."""

import contextlib
import gzip
import json
import socket
import ssl
import subprocess
import threading

import pytest
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameProtocol

from heeded import MeasureError
from heeded.wire.proxy import Proxy, Upstream

STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server


def address(server):
    return f"127.0.0.1:{server.getsockname()[1]}"


@contextlib.contextmanager
def relayed(url, env=()):
    """A client's connection to a proxy for `url`, and the requests observed, complete once the block ends."""
    seen = []
    with Proxy() as proxy:
        proxy.start(Upstream(url, dict(env)), seen.append)
        with socket.create_connection(("127.0.0.1", proxy.port), 30) as client:
            yield client, seen


def post(body, host="local", more=""):
    return (
        f"POST /v1/x?q=1 HTTP/1.1\r\nHost: {host}\r\nX-Key:  Odd\r\n{more}Content-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def receive(connection, size):
    connection.settimeout(30)
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


def expect(connection, data):
    assert receive(connection, len(data)) == data


def test_requests_and_errors_pass_unchanged_on_one_connection(listener):
    body = gzip.compress(json.dumps({"text": "x" * 30_000_000}).encode(), 0)
    error = (
        b"HTTP/1.1 529 Overloaded\r\nretry-after: 3\r\nContent-Encoding: gzip\r\nContent-Length: 3\r\n\r\n\x1f\x8b\x00"
    )
    head = f"POST /b HTTP/1.1\r\nHost: {address(listener)}\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunked = head.encode() + b'3\r\n{"a\r\n4\r\n":1}\r\n0\r\n\r\n'
    with relayed(f"http://{address(listener)}") as (client, seen):
        sender = threading.Thread(target=client.sendall, args=(post(body, more="Content-Encoding: gzip\r\n"),))
        sender.start()
        with listener.accept()[0] as upstream:
            expect(upstream, post(body, address(listener), "Content-Encoding: gzip\r\n"))
            upstream.sendall(error)
            expect(client, error)
            client.sendall(chunked)
            expect(upstream, chunked)
    assert (len(seen[0].body["text"]), seen[1].body) == (30_000_000, {"a": 1})


def test_a_stall_and_a_hang_up_in_mid_stream_are_passed_on(listener):
    with relayed(f"http://{address(listener)}") as (client, seen):
        client.sendall(post(b"{}"))
        with listener.accept()[0] as upstream:
            expect(upstream, post(b"{}", address(listener)))
            upstream.sendall(STREAM)
            expect(client, STREAM)
            client.settimeout(0.2)
            with pytest.raises(TimeoutError):
                client.recv(1)
        assert receive(client, 1) == b""
    assert len(seen) == 1


def test_the_upstream_learns_that_the_agent_hung_up(listener):
    with relayed(f"http://{address(listener)}") as (client, _):
        client.sendall(post(b"{}"))
        with listener.accept()[0] as upstream:
            expect(upstream, post(b"{}", address(listener)))
            client.close()
            assert receive(upstream, 1) == b""


def test_an_upstream_that_is_down_breaks_the_connection(listener):
    url = f"http://{address(listener)}"
    listener.close()
    with relayed(url) as (client, seen), pytest.raises(ConnectionResetError):
        client.sendall(post(b'{"a": 1}'))
        client.recv(1)
    assert seen[0].body == {"a": 1}


@pytest.mark.parametrize("line", ["CONNECT {} HTTP/1.1", "GET http://{}/ HTTP/1.1"])
def test_it_forwards_to_no_other_host(listener, line):
    with socket.create_server(("127.0.0.1", 0)) as other, relayed(f"http://{address(listener)}") as (client, _):
        client.sendall(f"{line.format(address(other))}\r\n\r\n".encode())
        expect(client, b"HTTP/1.1 403")


def test_websocket_messages_pass_and_are_observed(listener):
    upgrade = f"GET /v1/responses HTTP/1.1\r\nHost: {address(listener)}\r\nUpgrade: websocket\r\n\r\n".encode()
    deflate = PerMessageDeflate()
    deflate.finalize("permessage-deflate")
    frames = FrameProtocol(client=True, extensions=[deflate])
    with relayed(f"http://{address(listener)}") as (client, seen):
        client.sendall(upgrade)
        with listener.accept()[0] as upstream:
            expect(upstream, upgrade)
            for number in range(2):
                frame = bytes(frames.send_data(json.dumps({"input": "same text " * 50, "n": number})))
                client.sendall(frame)
                expect(upstream, frame)
                upstream.sendall(b"\x81\x02ok")
                expect(client, b"\x81\x02ok")
    assert [(request.method, request.body["n"]) for request in seen] == [("POST", 0), ("POST", 1)]


def test_the_users_own_proxy_is_used_for_http(listener):
    with socket.create_server(("127.0.0.1", 0)) as gateway:
        env = {"HTTP_PROXY": f"http://me:pw@{address(listener)}"}
        with relayed(f"http://{address(gateway)}", env) as (client, _):
            client.sendall(post(b"{}"))
            with listener.accept()[0] as theirs:
                expect(theirs, f"POST http://{address(gateway)}/v1/x".encode())
                assert b"Proxy-Authorization: Basic bWU6cHc=" in theirs.recv(999)


def test_a_network_in_no_proxy_is_reached_directly(listener):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        env = {"HTTP_PROXY": address(theirs), "NO_PROXY": "a.invalid,127.0.0.0/8"}
        with relayed(f"http://{address(listener)}", env) as (client, _):
            client.sendall(post(b"{}"))
            with listener.accept()[0] as upstream:
                expect(upstream, b"POST /v1/x")


def test_https_is_tunnelled_through_the_users_proxy_and_verified(listener, tmp_path):
    pem = tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", f"{pem}.key", "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, f"{pem}.key")
    tunnels = []

    def tunnel_and_answer():
        for _ in range(3):
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                tunnels.append(connection.recv(999).split()[:2])
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                with context.wrap_socket(connection, server_side=True) as secure:
                    secure.sendall(STREAM if receive(secure, len(post(b"{}", address(listener)))) else b"")

    threading.Thread(target=tunnel_and_answer, daemon=True).start()
    url, env = f"https://{address(listener)}", {"https_proxy": address(listener)}
    with pytest.raises(MeasureError, match="securely"), relayed(url, env):
        pass
    with relayed(url, env | {"NODE_EXTRA_CA_CERTS": str(pem)}) as (client, _):
        client.sendall(post(b"{}"))
        expect(client, STREAM)
    assert tunnels == [[b"CONNECT", address(listener).encode()]] * 3
