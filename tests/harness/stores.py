# SPDX-License-Identifier: GPL-2.0-or-later
"""A server on loopback that stands in for a fleet's store, and decoders of what it is sent."""

import functools
import gzip
import http.server
import importlib
import ssl
import sys
import threading
from collections import Counter, namedtuple

from harness import runtimes, wire

Request = namedtuple("Request", "path headers body status")
# Stacks are tuples of functions, the outermost first.
Series = namedtuple("Series", "labels kind start_ns duration_ns stacks comments")
SILENCE = None


class Store(http.server.ThreadingHTTPServer):
    """Answers with each of `answers` once, and then with `usual`: a (status, body), or SILENCE."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.answers, self.usual = [], [], (200, b"")
        self.is_closed = threading.Event()
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.is_closed.set()
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = store.answers.pop(0) if store.answers else store.usual
        store.requests.append(Request(self.path, self.headers, body, answer and answer[0]))
        if answer is SILENCE:
            store.is_closed.wait()
            return
        self.send_response(answer[0])
        self.send_header("Content-Length", len(answer[1]))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(answer[1])

    def log_message(self, *_):
        pass


@functools.cache
def otlp_schema():
    """OpenTelemetry's own classes."""
    prefix = runtimes.from_conda("opentelemetry-proto=1.45.1", "--no-deps")
    sys.path.append(str(next(prefix.rglob("opentelemetry/proto")).parents[1]))
    package = "opentelemetry.proto.collector.profiles.v1development"
    return importlib.import_module(f"{package}.profiles_service_pb2")


def decode_otlp(request):
    body = gzip.decompress(request.body)
    message = otlp_schema().ExportProfilesServiceRequest.FromString(body)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size
    tables = message.dictionary
    text = tables.string_table
    assert text[0] == "" and len(tables.link_table) == 1
    for name in "mapping", "location", "function", "attribute", "stack":
        entries = [entry.SerializeToString() for entry in getattr(tables, f"{name}_table")]
        assert entries[0] == b"" and len(set(entries)) == len(entries)

    def function(location):
        [line] = tables.location_table[location].lines
        return text[tables.function_table[line.function_index].name_strindex]

    for resource in message.resource_profiles:
        labels = {pair.key: pair.value.string_value for pair in resource.resource.attributes}
        [profile] = resource.scope_profiles[0].profiles
        types = (profile.sample_type, profile.period_type)
        kind = ":".join(f"{text[t.type_strindex]}:{text[t.unit_strindex]}" for t in types)
        stacks = Counter()
        for sample in profile.samples:
            locations = tables.stack_table[sample.stack_index].location_indices
            stacks[tuple(map(function, reversed(locations)))] += sum(sample.values)
        attributes = [tables.attribute_table[index] for index in profile.attribute_indices]
        assert all(text[each.key_strindex] == "pprof.profile.comment" for each in attributes)
        comments = [v.string_value for each in attributes for v in each.value.array_value.values]
        yield Series(labels, kind, profile.time_unix_nano, profile.duration_nano, stacks, comments)


def decode_pyroscope(request):
    """Gives each series' labels and its pprof file."""
    for series in wire.parse(request.body)[1]:
        fields = wire.parse(series)
        pairs = [[part[0].decode() for part in wire.parse(pair).values()] for pair in fields[1]]
        assert len(dict(pairs)) == len(pairs)
        [sample] = fields[2]
        yield dict(pairs), wire.parse(sample)[1][0]
