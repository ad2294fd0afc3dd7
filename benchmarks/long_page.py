"""How quick the page of a 500-step run is in Chromium: `long_page.py HOME`.

It repeats the steps of the home's latest run, such as that of `prober demo`.
"""

import sys
import tempfile
import time
from pathlib import Path

from prober.report.page import page
from prober.results.store import open_store

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

# Each is timed until the frame after it is drawn.
ACTIONS = {
    "filter": "filter.elements.text.value = 'went on'; applyFilter()",
    "show all": "filter.reset(); applyFilter()",
    "open": "steps[20].open = true; steps[20].scrollIntoView()",
    "zoom": "players.get(steps[20]).zoomBy(16)",
}
TIMED = """const began = performance.now(), done = arguments[0]; %s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));"""


def main():
    from browser import DESKTOP, PHONE, chromium, open_page
    from records import lengthened

    store = open_store(Path(sys.argv[1]))
    began_s = time.monotonic()
    html = page(store, lengthened(store.run(), 500))
    n_heard = html.count('data-name="As heard"')
    print(
        f"{len(html) / 1e6:.1f} MB, {n_heard} steps with audio, {time.monotonic() - began_s:.0f} s"
    )
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder) / "report.html"
        path.write_text(html, encoding="utf-8")
        for size in (PHONE, DESKTOP):
            open_page(browser, path.as_uri(), size)
            times_ms = {"load": browser.execute_async_script("arguments[0](performance.now())")}
            for name, code in ACTIONS.items():
                times_ms[name] = browser.execute_async_script(TIMED % code)
            print(
                f"{size[0]} px:", ", ".join(f"{name} {ms:.0f} ms" for name, ms in times_ms.items())
            )


if __name__ == "__main__":
    main()
