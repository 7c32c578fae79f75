# SPDX-License-Identifier: GPL-2.0-or-later
"""usage: python_work.py [ROUNDS]

Real work for the standard library: it parses, prints, compares and wraps one of its own modules.
Without ROUNDS it prints a line, waits for one, and then works for ever.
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


if len(sys.argv) == 1:
    print("waiting", flush=True)
    sys.stdin.readline()
for _ in range(int(sys.argv[1])) if len(sys.argv) > 1 else itertools.count():
    work()
