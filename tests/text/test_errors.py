"""Wordings are vendors' as seen in public reports, or written in their manner. The kinds are model-labelled."""

import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.text.errors import ErrorReading, is_notice, read_error

NOW = datetime(2026, 6, 10, 1, 7, tzinfo=UTC)  # Wednesday, 09:07 on the host
HOST = ZoneInfo("Asia/Shanghai")

ERRORS = {
    "quota": [
        "Model quota exhausted. It will reset after 4s.",
        "You've hit your team's shared budget. /model to switch models.",
        "Opus requires usage credits. Switch to another model to continue.",
        "✕ [API Error: You have exhausted your daily quota on this model.]",
        "Quota exceeded for quota metric 'Gemini 2.5 Pro Requests' and limit 'Requests per day per user'",
        "✗ Sorry, you've hit a rate limit that restricts the number of requests. Please try again in 58 hours.",
        "You have exceeded your premium request allowance.",
        "Qwen API quota exceeded: Your Qwen API quota has been exhausted. Please wait for your quota to reset.",
        "Error code: 403 - You've reached your usage limit for this billing cycle.",
        'Error code: 402 - {"error":{"message":"Insufficient Balance","type":"unknown_error"}}',
        '{"error":{"message":"You exceeded your current quota, please check your plan","code":"insufficient_quota"}}',
        "429 余额不足或无可用资源包,请充值。",
        "您的額度已用完，請明天再試",
        "Too many requests: daily limit reached",
        "Balance too low, please recharge.\nRetrying in 20 seconds… (attempt 3/10)",
        "Input tokens over the limit: 90000 > 5000. Create a key with a higher weekly limit",
        "This model needs a paid account: credits are required",
        '{"reason":"out_of_funds"}',
        "Budget reached. This is not a full context window.",
        "已达上限，重置时间未定",
        "Turn on billing, or this project cannot call the model",
    ],
    "transient": [
        "Quota exceeded for quota metric 'Generate Content API requests per minute'",
        '✕ [API Error: [{\n "error": {\n  "code": 429,\n  "message": "Resource has been exhausted (e.g. check quota).",'
        '\n  "status": "RESOURCE_EXHAUSTED"\n }\n}]]\nTo increase your limits, upgrade to a paid plan',
        "Sorry, you have been rate-limited. Please wait 2 minutes before trying again.",
        '× Model call failed: {"message":"rate limit exceeded"}\n'
        "× Execution failed: Failed to get response from the AI model; retried 5 times",
        "No capacity available for model gemini-2.5-pro on the server",
        "We're experiencing high demand for the selected model right now. If this persists, switch models.",
        "The engine is currently overloaded, please try again later",
        'Error: 429 - {"error":{"code":"1302","message":"您的账户已达到速率限制，请您控制请求频率"}}',
        "服务器繁忙，请稍后再试。",
        "当前分组上游负载已饱和，请稍后再试",
        "TypeError: fetch failed\n    at node:internal/deps/undici/undici:13502:13",
        "read ECONNRESET",
        "Could not resolve host: relay.example",
        "upstream connect error or disconnect/reset before headers",
        "502 Bad Gateway",
        "The model's response stalled halfway",
        "Couldn't reach the provider",
        "Error: too many tokens, slow down · Retrying in 2s (attempt 2/10)",
        "✕ [API Error: service unavailable]\nℹ This request failed. Press F12 to see why, or change the verbosity",
        "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000. Please try again in 1.5s.",
    ],
    "login": [
        "API key not valid. Please pass a valid API key.",
        "Please set an Auth method in your settings.json or specify GEMINI_API_KEY",
        "Error: No authentication information found.",
        "Authentication Fails, Your api key: ****abcd is invalid",
        "Error: Authentication required. Please run 'cursor-agent login' first.",
        "Your session has expired. Sign in again.",
        '{"error":{"code":"1000","message":"身份验证失败。"}}',
        "令牌已过期或验证不正确",
        "登入已過期，請重新登入",
        "ACME_API_KEY is not set",
        "This account is on hold",
        "Error: status 403: this caller lacks the role (forbidden)",
        "This run was started without authentication",
    ],
    "context": [
        "This model's maximum context length is 65536 tokens. However, you requested 70312 tokens.",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "prompt token count of 140000 exceeds the limit of 128000",
        "Invalid request: Your request exceeded model token limit: 262144",
        "InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]",
        "Your conversation is too long. Please try creating a new conversation.",
        "Prompt 超长",
        "对话已超出模型的上下文长度",
    ],
    "other": [
        "",
        "Segmentation fault (core dumped)",
        "The model refused to go on.",
        "RangeError: Maximum call stack size exceeded",
        "fatal: Host key verification failed.",
        "Error: Committer identity unknown",
        "OSError: [Errno 122] Disk quota exceeded",
        "You've used 92% of your weekly limit · resets Oct 15, 10am (Europe/London)",
        "SyntaxError: unexpected token at line 429",
        "RecursionError: maximum recursion depth exceeded",
        "This token expires in 2 days. Please sign in before then",
        "fatal: heap limit reached, allocation failed",
        "Now using extra usage · your weekly limit resets Friday",
        "Error: status 404: no such deployment. Please wait a moment and try again.",
        "error: unknown option '--session-limit'",
        "API Error: Claude's response exceeded the 32000 output token maximum.",
    ],
}
WRITING = [
    "I added a retry for when the API answers 429 Too Many Requests.",
    "Implemented rate limiting; requests over the quota get 'quota exceeded'.",
    "The endpoint returns 401 Unauthorized for an expired token.",
    "Rate limit exceeded errors are now retried with back-off.",
    "When the usage limit is reached, a banner appears.",
    'The tool prints "usage limit reached" and stops.',
    "Users who are not logged in go to the sign-in page.",
    "tests/test_api.py::test_rate_limit_exceeded PASSED",
    "FAILED tests/test_api.py::test_limit - assert 429 == 200",
    "  ✓ shows 'usage limit reached' (12 ms)",
    "AssertionError: expected 'Rate limit exceeded'",
    '+    raise QuotaError("quota exceeded")',
    '{"type":"item.completed","item":{"type":"agent_message","text":"usage limit reached"}}',
    "已添加限流处理，请求过于频繁时返回 429。",
    "余额不足时会跳转到充值页。",
]


def kind(text):
    return read_error(text, NOW, HOST).kind


@pytest.mark.parametrize(("wanted", "text"), [(name, text) for name, texts in ERRORS.items() for text in texts])
def test_an_error_is_sorted_by_its_cure(wanted, text):
    assert kind(text) == wanted


@pytest.mark.parametrize("name", ["error_wordings.tsv", "gateway_errors.tsv"])
def test_the_sentence_decides_whatever_its_words_and_its_status(name):
    table = Path(__file__).with_name(name).read_text("utf-8")
    rows = [line.split("\t") for line in table.splitlines()]
    assert [(text, kind(text)) for wanted, text in rows if kind(text) != wanted] == []
    assert [text for wanted, text in rows if wanted == "other" and is_notice(text)] == []


SENTENCES = [
    ("context", 400, "本次请求 token 数 9000 大于模型上限 8000"),
    ("context", 500, "The chat's history is too big for this model"),
    ("quota", 429, "Your key is limited to 900 calls / month"),
    ("quota", 403, "您還沒有訂閱任何套餐"),
    ("quota", 400, "Your wallet is empty"),
    ("transient", 429, "Quota used up for this minute"),
    ("transient", 403, "号池额度耗尽，请稍后再试"),
    ("transient", 500, "所有凭据都已禁用"),
    ("transient", 401, "The authentication service is down"),
    ("transient", 503, "Something odd happened"),
    ("login", 429, "该账户不存在"),
    ("login", 403, "This IP is not on the allowlist"),
    ("login", 401, "Something odd happened"),
    ("other", 503, "No available accounts: only the official client may call this group"),
    ("other", 403, "This key is not allowed to use model qwen3-max"),
    ("other", 500, "图片格式不正确，请稍后重试"),
    ("other", 413, "The file is too large"),
    ("other", 400, "Something odd happened"),
]
WRAPPINGS = [
    "API Error: {status} {sentence}",
    "unexpected status {status}: {sentence}, url: https://relay.example/quota/v1/responses",
    "Reconnecting... 5/5 (unexpected status {status}: {sentence})",
    "{status} Error from provider (relay): Upstream request failed: {sentence}",
    'Upstream error {status}: {{"error":{{"message":"{sentence} (request id: 20260610123456788268d9d6abcdEFGH)"}}}}',
    'API Error: {status} {{"message":"{sentence}\\n    at run (node:internal/process/task_queues:95:5)"}}',
    '{{"error":{{"message":{escaped},"statusCode":{status},"responseHeaders":{{"keep-alive":"timeout=5"}}}}}}',
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_what_a_cli_or_gateway_puts_around_the_sentence_changes_nothing(wrapping):
    for wanted, status, sentence in SENTENCES:
        text = wrapping.format(status=status, sentence=sentence, escaped=json.dumps(sentence))
        assert kind(text) == wanted, text


@pytest.mark.parametrize(
    "text",
    [
        "服务繁忙，请稍后再试 (request id: 20260610123456788268d9d6abcdEFGH)",
        '{"error":{"message":"Overloaded, try again later","timestamp":"2026-06-11T09:00:00Z"}}',
        "Error: connection lost, retry 1/3",
        "[2026-06-11 09:00:00] 连接中断后重试失败",
    ],
)
def test_an_id_a_timestamp_or_a_count_of_tries_is_no_reset_time(text):
    assert read_error(text, NOW, HOST) == ErrorReading("transient")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("週額度已用完，預計 6 月 12 日 11:00 恢復", "2026-06-12T03:00"),
        ("额度已用完，明天零点重置", "2026-06-10T16:00"),
        ("Usage limit reached for 5 hour. Your limit will reset at 2026-06-10 13:41:00", "2026-06-10T05:41"),
        ("额度已用完，将于 14:00 恢复", "2026-06-10T06:00"),
        ("已达到用量上限，将在明天凌晨12点19分恢复", "2026-06-10T16:19"),
        ("额度耗尽，将在今天晚上12点00分恢复", "2026-06-10T16:00"),
        ("额度耗尽，将在今晚8点恢复", "2026-06-10T12:00"),
        ("Your quota is exhausted. It will reset at 06-14 18:11:00 UTC.", "2026-06-14T18:11"),
        ("Usage limit reached. It will reset at 2026-06-10 13:41:00 UTC", "2026-06-10T13:41"),
        ("Usage limit reached. It will reset at 2026-06-10 13:41:00 +0900 JST", "2026-06-10T04:41"),
        ("You've hit your usage limit. Try again at 1:41 PM.", "2026-06-10T13:41"),
    ],
)
def test_a_chinese_vendors_time_is_chinas_wherever_the_host_is(text, wanted):
    assert read_error(text, NOW, UTC).reset_at == datetime.fromisoformat(wanted + "Z")


@pytest.mark.parametrize("text", WRITING)
def test_writing_about_a_limit_is_not_hitting_it(text):
    assert (kind(text), is_notice(text)) == ("other", False)


@pytest.mark.parametrize("wanted", ["quota", "transient", "login", "context"])
def test_the_error_at_the_end_of_long_output_decides(wanted):
    output = "\n".join(WRITING * 40)
    for text in ERRORS[wanted]:
        assert kind(f"{output}\n\x1b[31m{text}\x1b[0m\nProcess exited with code 1\n") == wanted, text


def test_a_bullet_marks_a_failed_test_unless_a_vendor_speaks_after_it():
    assert kind("● Billing › shows usage limit reached") == "other"
    assert kind("● You've hit your weekly limit") == "quota"


def test_an_error_that_was_survived_is_not_the_cause():
    assert kind("ERROR: Reconnecting... 2/5 (429 Too Many Requests)\nError: no such file: plan.md") == "other"


@pytest.mark.parametrize(
    ("ending", "wanted"),
    [
        ("resets 4pm", "2026-06-10T08:00"),
        ("resets 9am", "2026-06-11T01:00"),
        ("resets 12:30am (Europe/London)", "2026-06-10T23:30"),
        ("resets 3pm (Mars/Olympus)", "2026-06-10T07:00"),
        ("resets at 5 p.m. PT", "2026-06-11T00:00"),
        ("resets at 14:00 (UTC+5:30)", "2026-06-10T08:30"),
        ("resets Jan 3, 2am (UTC)", "2027-01-03T02:00"),
        ("resets Wed 8am", "2026-06-17T00:00"),
        ("resets tomorrow at noon", "2026-06-11T04:00"),
        ("resets at midnight UTC", "2026-06-11T00:00"),
        ("try again at Jul 2nd, 2026 5:41 PM.", "2026-07-02T09:41"),
        ("try again on 2 July at 17:41", "2026-07-02T09:41"),
        ("You will regain access on 2026-07-01 at 00:00 UTC.", "2026-07-01T00:00"),
        ("resets at 2026-06-10T09:30:00-07:00", "2026-06-10T16:30"),
        ("It will reset when your monthly cycle ends on 7/15/2026.", "2026-07-14T16:00"),
        ("Your quota will reset after 2h3m0s.", "2026-06-10T03:10"),
        ("try again in 1 day, 2 hours and 3 minutes", "2026-06-11T03:10"),
        ("try again in an hour", "2026-06-10T02:07"),
        ('{"resets_in_seconds":3600}', "2026-06-10T02:07"),
        ('{"resetsAt":1781060400000}', "2026-06-10T03:00"),
        ("已达到 5 小时的使用上限。您的限额将在 2026-06-10 13:41:00 重置。", "2026-06-10T05:41"),
        ("额度将于明天下午3点恢复", "2026-06-11T07:00"),
        ("3 小时 20 分钟后重置", "2026-06-10T04:27"),
        ("resets Feb 30, 25:00", None),
        ("Try again later.", None),
        ("retrying 2/5 in 400ms", None),
        ("Come back in 2h, or at midnight Pacific for the daily allowance", "2026-06-10T03:07"),
    ],
)
def test_the_reset_time_is_read_in_the_hosts_zone_unless_it_names_one(ending, wanted):
    reading = read_error(f"[2026-06-10T01:06:59] 5 hour usage limit reached. {ending}", NOW, HOST)
    assert reading.kind == "quota"
    assert reading.reset_at == (wanted and datetime.fromisoformat(wanted + "Z"))


@pytest.mark.parametrize(
    "text",
    [
        "You’ve hit your limit ∙ resets 4pm (Asia/Taipei)",
        "5-hour limit reached ∙ resets 3pm",
        "Invalid API key · Please run /login",
        "Prompt is too long",
        "Credit balance is too low",
        "Your access token could not be refreshed because it has expired. Please sign in again.",
        "API Error: 529 Overloaded",
        "余额不足，请充值",
    ],
)
def test_a_vendors_notice_is_known_in_a_turn_that_seemed_to_end_well(text):
    assert is_notice(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Result written.",
        "Weekly limit",
        "Idle timeout",
        "Your key is stored in the vault, with no copy on disk.",
        "当前分支的登录校验没有配置开关。",
        "Rate limit exceeded banner is ready for review.",
        "Your plan covers the case where the usage limit is reached.",
        "You are right that the request timed out in the old export.",
        "Please confirm whether a quota exceeded page is needed.",
        "Should an expired token send people to the login page?",
        "登录过期的提示放在页面顶部。",
        "你的需求是在余额不足的页面加充值按钮。",
        "You've hit your limit\n" + "More about that wording.\n" * 5,
    ],
)
def test_an_agents_own_last_words_are_no_notice(text):
    assert not is_notice(text)


PIECES = [
    "usage limit reached ",
    "resets ",
    "in ",
    "at ",
    "99",
    "1",
    ":",
    "pm",
    " ",
    "Feb ",
    "UTC+",
    "A/B",
    "weeks",
    "后",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20))
def test_any_text_gets_a_reading_with_a_zoned_time_or_none(pieces):
    reset_at = read_error("usage limit reached resets " + "".join(pieces), NOW, HOST).reset_at
    assert reset_at is None or reset_at.utcoffset() is not None


def test_the_length_of_a_window_is_not_the_time_until_its_reset():
    reading = read_error("You've hit your usage limit. Wait for limits to reset (every 5h and every week).", NOW, UTC)
    assert (reading.kind, reading.reset_at) == ("quota", None)
