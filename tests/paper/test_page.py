import pytest


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_in_chromium(finished, browser, width):
    folder, table = finished
    page = browser.new_page(viewport={"width": width, "height": 800})
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((folder / "report.html").as_uri())
    assert complaints == []
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 11
    assert page.locator("rect.target").count() == len(table.examples) == 6
    assert page.locator(".entry").first.locator("h4").count() == 5
    assert page.evaluate("document.documentElement.scrollWidth") <= width
