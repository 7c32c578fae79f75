# SPDX-License-Identifier: GPL-2.0-or-later
"""--push, through perf's events on the host's kernel, to a server on loopback."""

import base64
import gzip
import os
import re
import socket
import subprocess
import time
from collections import Counter

import pytest

from harness import wire
from harness.stores import SILENCE, Store, decode_otlp, decode_pyroscope, otlp_schema
from harness.terminal import wait_until
from host.test_pprof import message
from lib.host import run

OTLP = "/v1development/profiles"
PERIOD_TYPE = 11  # of a pprof file
SPIN = ["sh", "-c", "while [ ! -e stop ]; do :; done"]
BRIEF = ["sleep", "0.1"]

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")


@pytest.fixture
def store():
    with Store() as server:
        yield server


@pytest.fixture
def start(beeread, tmp_path):
    started = []

    def start(url, *options, command=BRIEF, **variables):
        arguments = [beeread, "--source", "perf", "--push", url, *options, "--", *command]
        pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        environment = {**os.environ, "no_proxy": "*", **variables}
        started.append(subprocess.Popen(arguments, cwd=tmp_path, env=environment, **pipes))
        return started[-1]

    yield start
    (tmp_path / "stop").touch()
    for process in started:
        process.wait(60)


@pytest.fixture
def push(start):
    def push(*arguments, **keywords):
        process = start(*arguments, **keywords)
        output = process.communicate(timeout=120)
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    return push


def test_otlp_has_the_stacks_that_a_history_of_the_same_run_has(
    push, store, beeread, compile_for_host, tmp_path
):
    before_ns = time.time_ns()
    options = ("--history", "kept", "--step", "1s", "-F", "499", "--label", "env=p\x1br\udcffd")
    command = [compile_for_host("three_to_one"), "1"]
    done = push(store.url + OTLP, *options, "-n", "three_to_one", command=command)
    assert done.returncode == 0, done.stderr
    assert {(request.path, request.headers["Content-Type"]) for request in store.requests} == {
        (OTLP, "application/x-protobuf")
    }
    pushed = Counter()
    for series in (series for request in store.requests for series in decode_otlp(request)):
        assert series.labels["env"] == r"p\x1br\xffd"
        assert series.comments[0].startswith("filtered by") and "three_to_one" in series.comments[0]
        assert series.labels["host.name"] == socket.gethostname()
        assert before_ns < series.start_ns < series.start_ns + series.duration_ns < time.time_ns()
        assert series.kind in ("samples:count:cpu:nanoseconds", "off_cpu:nanoseconds::")
        if series.kind.startswith("samples"):
            pushed += series.stacks
    run(beeread, "-i", "kept", "-o", "out.folded", cwd=tmp_path)
    kept = [line.rpartition(" ") for line in (tmp_path / "out.folded").read_text().splitlines()]
    for name in "first", "heavy":
        count = sum(weight for stack, weight in pushed.items() if name in stack)
        assert count == sum(int(weight) for stack, _, weight in kept if f";{name}" in stack) > 10
    assert all(stack.index("main") < stack.index("first") for stack in pushed if "first" in stack)


def test_pyroscope_gets_a_pprof_file_for_each_process_and_view(
    push, store, compile_for_host, tmp_path
):
    command = ["sh", "-c", f"sleep 0.3; {compile_for_host('three_to_one')} 1"]
    options = ("-F", "499", "--label", "service.name=shop")
    done = push(store.url + "/prefix/", *options, command=command)
    assert done.returncode == 0 and re.search(r"pushed \d+ periods? to", done.stderr)
    assert list(tmp_path.iterdir()) == []
    files = {}
    for number, request in enumerate(store.requests):
        assert request.path == "/prefix/push.v1.PusherService/Push"
        assert request.headers["Content-Type"] == "application/proto"
        for labels, pprof in decode_pyroscope(request):
            assert labels["service_name"] == "shop" and labels["host"] == socket.gethostname()
            key = (labels["__name__"], labels["process"])
            files.setdefault(key, []).append(tmp_path / f"{number}-{len(files)}-{key[0]}.pprof")
            files[key][-1].write_bytes(pprof)
            assert PERIOD_TYPE in wire.parse(gzip.decompress(pprof))
    cpu = run("go", "tool", "pprof", "-raw", *files["process_cpu", "three_to_one"])
    assert "PeriodType: cpu nanoseconds" in cpu and "cpu/nanoseconds" in cpu and " heavy " in cpu
    asleep = run("go", "tool", "pprof", "-top", "-unit=ms", *files["off_cpu", "sleep"])
    assert "Type: off_cpu" in asleep and float(re.search(r"([\d.]+)ms total", asleep)[1]) >= 295


@pytest.mark.parametrize(
    "text, authorization",
    [
        ("\ufeff# the store\r\n s3cret \r\n\r\nX-Scope-OrgID: team\r\n", "Bearer s3cret"),
        ("X-Scope-OrgID: team\nme:s3cret", "Basic " + base64.b64encode(b"me:s3cret").decode()),
    ],
    ids=["token", "password"],
)
def test_credentials_reach_the_server_and_nobody_else(push, store, tmp_path, text, authorization):
    (tmp_path / "auth").write_text(text, newline="")
    command = ["sh", "-c", "env; sleep 0.1"]
    for done in (
        push(store.url, "--push-auth", "auth"),
        push(store.url, command=command, BEEPROF_PUSH_AUTH=text),
    ):
        assert done.returncode == 0 and "s3cret" not in done.stdout + done.stderr
    sent = {(r.headers["Authorization"], r.headers["X-Scope-OrgID"]) for r in store.requests}
    assert len(store.requests) >= 2 and sent == {(authorization, "team")}


@pytest.mark.long
def test_a_certificate_is_verified(push, tmp_path):
    pem = tmp_path / "server.pem"
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", pem)
    names = ("-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", *key, *names, "-out", pem)
    with Store(pem) as store:
        done = push(store.url)
        assert done.returncode == 125 and "give --push-ca" in done.stderr and not store.requests
        assert push(store.url, "--push-ca", pem).returncode == 0 and store.requests


def test_a_request_is_tried_again_until_it_is_taken(start, store, tmp_path):
    store.answers = [(503, b"busy"), (429, b"slow down")]
    process = start(store.url, "--step", "1s", command=SPIN)
    wait_until(lambda: len(store.requests) >= 4)
    (tmp_path / "stop").touch()
    said = process.communicate(timeout=60)[1]
    bodies = [request.body for request in store.requests]
    assert bodies[0] == bodies[1] == bodies[2] and len(set(bodies)) == len(bodies) - 2
    assert process.returncode == 0 and f"pushed {len(bodies) - 2} periods" in said
    assert "status 503, busy;" in said and "again; 0 periods are lost" in said


@pytest.mark.parametrize(
    "status, remedy", [(401, "check the credentials"), (307, "check the URL"), (200, "limits")]
)
def test_what_is_refused_is_counted_and_not_sent_again(push, store, status, remedy):
    answer = otlp_schema().ExportProfilesServiceResponse()
    answer.partial_success.rejected_profiles = 1
    answer.partial_success.error_message = "too\x1bold"
    store.usual = (status, answer.SerializeToString() if status == 200 else b"too\x1bold\nmore")
    done = push(store.url + OTLP)
    count = len({request.body for request in store.requests})
    assert [request.path for request in store.requests] == [OTLP] * count
    assert done.returncode == 125 and f"pushed 0 of {count} periods" in done.stderr
    assert f"({count} refused, 0 dropped): status {status}, too?old;" in done.stderr
    assert remedy in done.stderr


@pytest.mark.parametrize("reason", ["queue full", "no " * 200], ids=["short", "long"])
def test_a_collector_s_failure_for_good_is_told_in_its_words(push, store, reason):
    store.usual = (500, message((1, 13), (2, reason.encode())))
    done = push(store.url + OTLP)
    count = len(store.requests)
    assert len({request.body for request in store.requests}) == count
    assert f"({count} refused, 0 dropped): status 500, {reason[:30]}" in done.stderr


@pytest.mark.long
def test_a_silent_server_does_not_hold_up_the_recording(start, store, beeread, tmp_path):
    store.usual = SILENCE
    process = start(store.url, "--step", "1s", "--history", "kept", command=SPIN)
    wait_until(lambda: store.requests)
    # Longer than the recorder keeps periods for a subscriber that does not take them.
    time.sleep(10)
    (tmp_path / "stop").touch()
    said = process.communicate(timeout=60)[1]
    counts = re.search(r"pushed 0 of (\d+) periods .* \(0 refused, (\d+) dropped\)", said)
    assert process.returncode == 125 and counts[1] == counts[2] and int(counts[1]) >= 9
    replay = [beeread, "-i", "kept", "-o", "out.folded"]
    said = subprocess.run(replay, cwd=tmp_path, capture_output=True, text=True).stderr
    assert float(re.search(r"samples in ([\d.]+) s", said)[1]) >= 10 and "gap" not in said


@pytest.mark.parametrize(
    "url, options, advice",
    [
        ("pyroscope:4040", [], "give a URL"),
        ("http://me:secret@127.0.0.1:1", [], "give --push-auth"),
        ("http://me:secret/+@127.0.0.1:1", [], "give --push-auth"),
        ("http://127.0.0.1:1/?token=secret", [], "with no query"),
        ("http://127.0.0.1:4317", [], "give HTTP's, 4318"),
        ("http://127.0.0.1:1", ["--label", "env"], "give KEY=VALUE"),
        ("http://127.0.0.1:1", ["--label", "__name__=x"], "give KEY=VALUE"),
        ("http://127.0.0.1:1", [f"--label=k{n}=v" for n in range(21)], "at most 20 labels"),
        ("http://127.0.0.1:1", ["--push-auth", "absent"], "cannot read credentials from absent"),
        ("http://127.0.0.1:1", ["--push-auth", "/dev/null"], "/dev/null has no credentials"),
        ("http://127.0.0.1:1", ["--push-ca", "absent"], "give --push-ca a PEM file"),
        ("http://127.0.0.1:1", ["-o", "out.svg"], "--push does not go with outputs"),
    ],
)
def test_a_mistake_is_refused_before_the_command_runs(push, tmp_path, url, options, advice):
    done = push(url, *options, command=["touch", "ran"])
    assert done.returncode and advice in done.stderr and not (tmp_path / "ran").exists()
    assert "secret" not in done.stderr
