"""Reading an HTML page's own data, and a browser's page."""

import json
import re


def cases_in(html):
    """Each case's facts and conversations by its id, as the page's script is given them."""
    data = re.search(r'<script type="application/json" id="data">(.*?)</script>', html)[1]
    cases = {}
    for case, _, status, *_, facts, transcripts in json.loads(data)["rows"]:
        talks = []
        for side, outcome, share, lines in transcripts:
            title = " ".join(filter(None, [side, outcome, share]))
            talks.append([title, *(f"{label}: {text}" for label, text in lines)])
        cases[case] = {"status": status, "facts": dict(facts), "talks": talks}
    return cases


def listed(page):
    """The ids in the table of cases."""
    return page.locator("#cases tbody a").all_inner_texts()


def is_on_screen(locator):
    return locator.first.evaluate(
        """element => {
            const box = element.getBoundingClientRect();
            return element.checkVisibility() && box.top >= 0 && box.bottom <= innerHeight;
        }"""
    )


def too_wide(page):
    """With every fold open, the parts that must be scrolled sideways. A heat map or code may be."""
    return page.evaluate(
        """() => {
            for (const fold of document.querySelectorAll("main details")) fold.open = true;
            const parts = document.querySelectorAll("html, dialog, div.scroll:not(:has(.heat))");
            const wide = [...parts].filter((part) => part.scrollWidth > part.clientWidth);
            return wide.map((part) => part.outerHTML.slice(0, 200));
        }"""
    )
