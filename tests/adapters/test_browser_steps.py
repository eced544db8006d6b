"""What each step takes for a pass, in one Chromium against small pages."""

import asyncio
import io
import zipfile

import msgspec
import pytest
import pytest_asyncio
from aiohttp import web

from adapters.browser import installation
from adapters.browser.jobs import Job
from adapters.browser.session import session
from adapters.browser.tab import StepFailed
from bot.model.browser_steps import Step
from tests.adapters.browser_rig import needs_browser

pytestmark = [needs_browser, pytest.mark.asyncio(loop_scope="module")]
PAGE = """<!doctype html><meta charset="utf-8"><h1>订单</h1><p>共 13 条，合计 1,630.50 (a/b "c")</p><p hidden>藏着的</p>
<table><tr><td>Acme</td><td>1200</td><td><button onclick="if (confirm('?')) this.closest('tr').remove()">Delete</button>
<tr><td>Globex</td><td>860</td><td><button>Delete</button> <a href="/">Edit</a></table>
<button onclick="out.innerText = 'draft'">Save as draft</button><button onclick="out.innerText = 'saved'">Save</button>
<button disabled>导出</button><button onclick="fetch('/500', {method: 'POST'}); out.innerText = 'sent'">Send</button>
<button onclick="fetch('/slow').then(() => out.innerText = 'late')">Load</button><output id="out"></output>
<form action="/422"><label>客户 <input value="Acme"></label><label><input type="checkbox"> 含税</label>
<label>格式 <select><option value="1">CSV<option value="2">Excel</select></label></form>
<a href="/csv">CSV file</a> <a href="/xlsx" target="_blank">Excel file</a> <a href="/other" target="_blank">Help</a>
<a href="/404">Broken</a>"""


async def answer(request):
    name = request.match_info["name"]
    if name.isdigit():
        return web.Response(status=int(name), text=f"<p>error {name}", content_type="text/html")
    if name in ("csv", "xlsx"):
        with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr("xl/sheet1.xml", '<c r="A77"><t>&#21512;&#35745;</t></c>')
        body = "合计,1630".encode("gbk") if name == "csv" else archive.getvalue()
        return web.Response(body=body, headers={"Content-Disposition": f"attachment; filename=a.{name}"})
    await asyncio.sleep(0.8 if name == "slow" else 0)
    return web.Response(text="<h1>Manual</h1>" if name else PAGE, content_type="text/html")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def walk(tmp_path_factory):
    app = web.Application()
    app.router.add_route("*", "/{name:.*}", answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    labels = dict.fromkeys(["before", "after", "failed", "mockup"], "")
    job = Job(str(installation.browser()), str(tmp_path_factory.mktemp("pictures")), "desktop", "en", "UTC", labels)
    async with session(job) as opened, opened.tab(runner.addresses[0][1]) as tab:

        async def take(written, patience):
            steps = msgspec.convert([{"goto": "/"}, *written], list[Step])
            for step, following in zip(steps, [*steps[1:], None], strict=True):
                await tab.take(step, following, patience if following is None else 20)

        yield take
    await runner.cleanup()


def button(name, **more):
    return {"role": "button", "name": name, **more}


def sees(text):
    return {"expect": {"text": text}}


PASSING = {
    "part of a text": [sees("13 条"), sees("1,630.50"), sees('(a/b "c")')],
    "the exact name first": [{"click": button("save")}, sees("saved")],
    "a dialog is accepted": [{"click": button("Delete", within={"text": "Acme"})}, {"expect_no": {"text": "Acme"}}],
    "a row by its words": [{"expect": {"text": "Edit", "within": {"role": "row", "text": "Globex"}}}],
    "a row by its name": [{"expect": {"text": "Edit", "within": {"role": "row", "name": "Globex"}}}],
    "a disabled button": [{"expect": button("导出", disabled=True)}],
    "fields": [
        *({"select": {"label": "格式"}, "value": "Excel"}, {"expect": {"label": "格式"}, "value": "Excel"}),
        *({"check": {"label": "含税"}}, {"expect": {"role": "checkbox", "checked": True}}),
    ],
    "a form's own error": [{"fill": {"label": "客户"}, "value": ""}, {"press": "Enter"}, sees("error 422")],
    "a slow answer": [{"click": button("Load")}, sees("late")],
    "a CSV in GBK": [{"expect_download": {"text": "CSV file"}, "contains": "合计,1630"}],
    "an Excel file": [{"expect_download": {"text": "Excel file"}, "contains": "合计"}, sees("订单")],
    "a picture of nothing": [{"picture": {"text": "Manual"}}],
}
FAILING = {
    "part of a number": ([sees("3 条")], "nothing visible"),
    "part of a larger sum": ([sees("630")], "nothing visible"),
    "part of a word": ([sees("Glob")], "nothing visible"),
    "hidden text": ([sees("藏着的")], "nothing visible"),
    "another row's link": ([{"expect": {"text": "Edit", "within": {"text": "Acme"}}}], "nothing visible"),
    "two matches": ([{"click": button("Delete")}], "2 elements match"),
    "a disabled button": ([{"click": button("导出")}], "not enabled"),
    "another value": ([{"expect": {"label": "客户"}, "value": "Globex"}], "another value"),
    "absent from a missing page": ([{"goto": "/404"}, {"expect_no": {"text": "Acme"}}], "HTTP 404"),
    "absent from a forbidden page": ([{"goto": "/403"}, {"expect_no": {"text": "Acme"}}], "HTTP 403"),
    "seen on a missing page": ([{"click": {"text": "Broken"}}, sees("error")], "HTTP 404"),
    "absent only so far": ([{"click": button("Load")}, {"expect_no": {"text": "late"}}], "still visible"),
    "shown but not saved": ([{"click": button("Send")}, sees("sent")], "POST /500: HTTP 500"),
    "no download": ([{"expect_download": button("Save")}], "no download"),
    "only in a tag": ([{"expect_download": {"text": "Excel file"}, "contains": "77"}], "lacks those words"),
    "an unknown key": ([{"press": "Jump"}], "Unknown key"),
}


@pytest.mark.parametrize("name", PASSING)
async def test_passes(name, walk):
    await walk(PASSING[name], 0.2 if "nothing" in name else 20)


@pytest.mark.parametrize("name", FAILING)
async def test_fails(name, walk):
    steps, words = FAILING[name]
    with pytest.raises(StepFailed, match=words):
        await walk(steps, 20 if "tag" in name else 0.2)


async def test_a_new_window_is_followed(walk):
    await walk([{"click": {"text": "Help"}}, sees("Manual")], 20)
