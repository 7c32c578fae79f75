# SPDX-License-Identifier: GPL-2.0-or-later
"""Captures with known profiles, for the tests of the profile formats."""

import json
import subprocess

from harness.captures import IDLE, MS, Capture, Stop

AWKWARD_NAMES = {
    b"</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    b"]]>&amp;": "]]>&amp;",
    b"=cmd()": "=cmd()",
    b"quote\"'\\": "quote\"'\\",
    b"two\nlines\x1b[2J": "two\\x0alines\\x1b[2J",
    b"bad\xff\xfe": "bad\\xff\\xfe",
    "蜂 café".encode(): "蜂 café",
}


def run(beeread, *arguments, status=0, **options):
    done = subprocess.run(
        [beeread, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == status, done.stderr
    return done


def add_samples(capture, count, thread, stack):
    for _ in range(count):
        capture.sample(capture.now + MS, thread, stack)


def server_capture(path):
    """100 samples, a millisecond apart, in the order given here."""
    capture = Capture()
    server, logger = capture.thread(100, "server"), capture.thread(200, "logger")
    add_samples(capture, 40, server, capture.stack("main", "serve", "parse", "value", "parse"))
    add_samples(capture, 20, server, capture.stack("main", "serve", "read", "vfs_read_[k]"))
    add_samples(capture, 5, server, capture.stack("deep", stop=Stop.COPY_LIMIT))
    add_samples(capture, 25, logger, capture.stack("main", "format"))
    add_samples(capture, 10, IDLE, 0)
    return capture.save(path)


def awkward_capture(path):
    capture = Capture(hostname=b"<host>\xff")
    thread = capture.thread(100, b"#t;\xe8\x9c")
    file = capture.file("/opt/<a>&\udcff\n.so")
    for offset, name in enumerate(AWKWARD_NAMES):
        add_samples(capture, 1, thread, capture.stack(capture.frame(file, offset, name)))
    return capture.save(path)


def stats(beeread, *arguments, **options):
    return json.loads(run(beeread, *arguments, "--format", "stats", **options).stdout)


def functions(report):
    return {row["function"]: row for row in report["tables"]["functions"]["rows"]}


def folded(beeread, *arguments, **options):
    """The stacks, without the comment on what they cover."""
    text = run(beeread, *arguments, "--format", "folded", **options).stdout
    return text.partition("\n")[2] if text.startswith("#") else text


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refusal(beeread, *arguments, status=1):
    """The one line that a failing run prints."""
    done = run(beeread, *arguments, status=status, timeout=60)
    [line] = done.stderr.splitlines()
    assert done.stdout == ""
    return line


def before_and_after(folder):
    """The arguments for a comparison, in which `old` has gone and `cache` is new."""
    before = "main;parse 40\nmain;old;read_[k] 20\nmain;same.isra.0 40\n"
    after = "main;parse 100\nmain;cache 10\nmain;same.isra.3 40\n"
    return "--base", write(folder / "before", before), "-i", write(folder / "after", after)
