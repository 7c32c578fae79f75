# SPDX-License-Identifier: GPL-2.0-or-later
"""Real work for the standard library: it parses, prints, compares and wraps one of its modules.

It prints a line, and reads how many rounds to make, again and again. An empty line means no end.
"""

import ast
import difflib
import io
import itertools
import sys
import textwrap
import tokenize
from pathlib import Path

SOURCE = Path(textwrap.__file__).read_text()


def work():
    printed = ast.unparse(ast.parse(SOURCE))
    list(tokenize.generate_tokens(io.StringIO(printed).readline))
    difflib.SequenceMatcher(None, SOURCE.split(), printed.split()).get_opcodes()
    textwrap.fill(SOURCE, 60)


print("waiting", flush=True)
for line in sys.stdin:
    for _ in range(int(line)) if line.strip() else itertools.count():
        work()
    print("waiting", flush=True)
