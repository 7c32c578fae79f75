# SPDX-License-Identifier: GPL-2.0-or-later
"""What tests/programs/waits_on.c plants, and what a capture says of it."""

import json
import subprocess


def planted(said):
    assert said.rstrip().endswith("ready"), said
    return {key: int(value) for key, value in (word.split("=") for word in said.split()[:-1])}


def expected(ids, folder):
    """By thread: the kind, the object and the holder's name."""
    client, server = (f"127.0.0.1:{ids[f'{side}-port']}" for side in ("client", "server"))

    def peer(name, key=None):
        return f"{name} ({ids[key or name]})"

    to_server = ("socket", f"TCP {client} to {server}, peer {peer('tcp-server')}", None)
    main = peer("waits_on", "main")
    return {
        "mutex": ("mutex", "cache_lock", "holder"),
        "recursive": ("mutex", "recursive_lock", "holder"),
        "robust": ("mutex", "robust_lock", "holder"),
        "inheriting": ("mutex", "inheriting_lock", "holder"),
        "abandoned": ("mutex", "abandoned_lock", None),
        "member": ("mutex", "pool+0x20", "holder"),
        "shared": ("mutex", "shared memory+0x0", "holder"),
        "shared-too": ("mutex", "shared memory+0x0", "holder"),
        "flock": ("file lock", f"{folder}/flocked", "locker"),
        "inherited": ("file lock", f"{folder}/inherited", "heir"),
        "fcntl": ("file lock", f"{folder}/ranges", "locker"),
        "ofd": ("file lock", f"{folder}/described", "locker"),
        "tcp-client": to_server,
        "tcp-poll": to_server,
        "tcp-server": ("socket", f"TCP {server} from {client}, peer {main}", None),
        "tcp-listener": ("socket", f"TCP {server}", None),
        "unix-client": ("socket", f"Unix socket to door, peer {peer('unix-server')}", None),
        "unix-server": ("socket", f"Unix socket door, peer {main}", None),
        "udp": ("socket", f"UDP 127.0.0.1:{ids['udp-port']}", None),
        "pipe-reader": ("pipe", f"pipe from {peer('peer')}", None),
        "pipe-writer": ("pipe", f"pipe to {peer('peer')}", None),
        "child": ("child", peer("peer"), None),
        "sleep": ("timer", None, None),
        "timerfd": ("timer", "timerfd", None),
        "eventfd": ("event", "eventfd", None),
        "semop": ("semaphore", f"set {ids['semaphores']}", None),
        "holder": ("signal", None, None),
    }


def events(beeread, capture):
    """Those that say what a thread waits on. The capture may be growing."""
    command = [beeread, "-i", capture, "-o", "-", "--format", "ndjson"]
    log = subprocess.run(command, capture_output=True, text=True).stdout
    return [json.loads(line) for line in log.splitlines() if '"wait_kind"' in line]


def last_waits(beeread, capture):
    """By thread's name, the last of them."""
    last = {}
    for event in events(beeread, capture):
        earlier = last.get(event["thread"], {})
        is_same = earlier.get("wait_object_id", "") == event.get("wait_object_id")
        event["first_type"] = earlier["first_type"] if is_same else event["type"]
        last[event["thread"]] = event
    return last


def found(waits, threads):
    keys = ("wait_kind", "wait_object", "holder_thread")
    return {name: tuple(map(waits.get(name, {}).get, keys)) for name in threads}
