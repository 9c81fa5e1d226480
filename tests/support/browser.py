"""Ask headless Chromium about a page."""

import html
import json
import os
import re

import judges

from wavepass.testing import require_tool

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


def evaluate(page, body):
    """The JSON value that `body`, a function's body, returns; it sees the laid-out `page` as `document`."""
    harness = page.with_name("harness.html")
    harness.write_text(f"""<iframe src="{page.as_uri()}" width="1400" height="6000"></iframe><pre></pre><script>
        const ask = document => {{ {body} }};
        onload = () => document.querySelector("pre").textContent = JSON.stringify(ask(frames[0].document));
        </script>""")
    flags = ["--headless", "--disable-gpu", "--allow-file-access-from-files", "--window-size=1500,6100", *_OFFLINE]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    chromium = require_tool("chromium", "chromium-browser", "google-chrome")
    dom = judges.succeed(chromium, *flags, f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", harness.as_uri())
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
