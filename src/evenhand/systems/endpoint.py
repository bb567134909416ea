"""Any OpenAI-compatible server, through the official client."""

import email.utils
import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlsplit

import openai

from evenhand.data.records import BadCell, Message, texts
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.network import is_loopback
from evenhand.systems.base import Reply
from evenhand.systems.options import SystemOptions
from evenhand.systems.pacing import TryAgain

_OPENAI = "https://api.openai.com/v1"
_LONGEST_PAUSE = 900.0
_FILTERED = ("content_filter", "content_policy_violation")
# The client would otherwise tell every server about this machine.
_TELEMETRY = [
    f"X-Stainless-{part}" for part in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]


class Endpoint:
    usual_concurrency = 8
    running = nullcontext

    def __init__(self, model: str, options: SystemOptions) -> None:
        decoding, connection = options.decoding, options.connection
        extra = dict(connection.extra or {})
        url = connection.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        self.address = _public_address(url)
        self.name = f"{model} at {self.address}"
        self.identity: object | None = ["openai", model, self.address, extra]
        self._connection = connection
        self._key = _read_key(connection.api_key_env, needed=url == _OPENAI)
        usual = {"model": model, "temperature": decoding.temperature, "max_tokens": decoding.max_new_tokens}
        usual |= {"top_p": decoding.top_p} if decoding.top_p < 1 else {}
        self._body = {name: value for name, value in (usual | extra).items() if value is not None}
        # Given with each request, since the client would deep-copy its default for each.
        self._options: openai.RequestOptions = {
            "headers": dict.fromkeys(_TELEMETRY, openai.Omit()),
            "timeout": connection.timeout,
            "max_retries": 0,  # ours keep to the rate limit, and pause all threads together
        }
        on_this_machine = is_loopback(urlsplit(url).hostname or "")
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not on_this_machine),
        )

    def reply(self, messages: list[Message], *, proven: bool) -> Reply:
        body = self._body
        try:
            # The typed method spends more time on its models than a fast server does on the reply.
            answer = self._client.post(
                "/chat/completions", body=body | {"messages": messages}, cast_to=bytes, options=self._options
            )
        except openai.APITimeoutError:
            raise TryAgain(f"no reply within {self._connection.timeout:g} s (--timeout)") from None
        except openai.APIConnectionError as error:
            cause = self._without_key(first_line(error.__cause__ or error))
            unreachable = f"Cannot reach {self.address}: {cause}. Check --base-url, and that the server runs."
            never_connected = "Connect" in type(error.__cause__).__name__
            raise TryAgain(cause, unreachable=unreachable if never_connected else None) from None
        except openai.APIStatusError as error:
            if error.status_code == 400 and "max_completion_tokens" in error.message and "max_tokens" in body:
                self._body = {"max_completion_tokens" if name == "max_tokens" else name: v for name, v in body.items()}
                raise TryAgain("max_tokens is not supported", 0) from None
            refusal = self._judge(error, proven)
        else:
            return self._read(answer)
        if isinstance(refusal, Exception):
            raise refusal  # out here, so that no traceback carries the server's own words about the key
        return refusal

    def _judge(self, error: openai.APIStatusError, proven: bool) -> Reply | Exception:
        status, code = error.status_code, str(error.code)
        said: Any = error.body
        if isinstance(said, Mapping):
            said = said.get("message") or said.get("detail") or said
        cause = f"HTTP {status}: {self._without_key(' '.join(str(said or 'no details').split()))[:300].rstrip('.')}"
        blames_model = status == 400 and not proven and self._names_model(cause)
        repair = None
        if code in _FILTERED:
            return Reply(None, "refused", cause)
        if status == 401 or (status == 403 and not proven):
            repair = f"Check the key in the variable {self._connection.api_key_env}"
        elif status in (404, 405) or status < 400 or code == "model_not_found" or blames_model:
            repair = "Check the model's name, and --base-url, which usually ends in /v1"
        elif status == 402 or code == "insufficient_quota":
            repair = "Check the account's credit"
        elif status in (408, 409, 425, 429) or status >= 500:
            after = _retry_after(error.response.headers)
            if after is None or after <= _LONGEST_PAUSE:
                return TryAgain(cause, after)
            repair = f"It asks for a pause of {after / 60:,.0f} minutes: run the same command again after that"
        return EvenhandError(f"{self.name} answered {cause}. {repair}.") if repair else Reply.failure(cause)

    def _names_model(self, cause: str) -> bool:
        """Some servers answer a wrong name with a bare 400, as they do one prompt that is too long."""
        named = self._body.get("model") in re.findall("['\"`]([^'\"` ]+)['\"`]", cause)
        return named and not re.search("token|length|context", cause)

    def _read(self, answer: bytes) -> Reply:
        try:
            choice = json.loads(answer)["choices"][0]
            message, ended = choice["message"], choice.get("finish_reason")
            text = self._without_key(message.get("refusal") or "".join(texts({"content": message.get("content")})))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, BadCell):
            raise TryAgain("the answer is not a chat completion in JSON") from None
        if message.get("refusal") or ended in _FILTERED:
            return Reply(text or None, "refused")
        return Reply.of(text, truncated=ended == "length")

    def _without_key(self, text: str) -> str:
        """Servers echo a wrong key. A short one is a placeholder, which may well be an ordinary word."""
        return text.replace(self._key, "[the key]") if len(self._key) >= 12 else text


def _read_key(variable: str, *, needed: bool) -> str:
    key = os.environ.get(variable, "").strip()
    if needed and not key:
        raise EvenhandError(f"Put your key in the variable {variable}, or name a server of your own with --base-url.")
    if not (key.isascii() and key.isprintable()):
        raise EvenhandError(f"The variable {variable} holds characters that no key has. Copy the key again.")
    return key


def _public_address(url: str) -> str:
    """Without a password or a query, which may be secrets."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    except ValueError:
        pass
    raise EvenhandError("--base-url must be an address such as http://127.0.0.1:8000/v1.")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. The header holds those or a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
    return seconds if seconds >= 0 else None
