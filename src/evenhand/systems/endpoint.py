"""Any OpenAI-compatible server, through the official client."""

import email.utils
import re
import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import openai

from evenhand.data.records import Message
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.progress import log
from evenhand.systems.address import read_address
from evenhand.systems.base import Reply
from evenhand.systems.completions import ServerError, chat_fields, read_completion
from evenhand.systems.options import SystemOptions
from evenhand.systems.pacing import Corrected, TryAgain, Unanswerable

_LONGEST_PAUSE = 900.0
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
        self._address = address = read_address(connection)
        self.name = f"{model} at {address.public}"
        # Stored replies' keys depend on this list, which has no entry for an empty query.
        query = [address.query] if address.query else []
        self.identity: object | None = ["openai", model, address.public, extra, *query]
        self._connection = connection
        usual = {"model": model, "temperature": decoding.temperature, "max_tokens": decoding.max_new_tokens}
        usual |= {"top_p": decoding.top_p} if decoding.top_p < 1 else {}
        self._settings = {name: value for name, value in (usual | extra).items() if value is not None}
        self._correcting = threading.Lock()
        # Given with each request, since the client would deep-copy its default for each.
        self._options: openai.RequestOptions = {
            "headers": dict.fromkeys(_TELEMETRY, openai.Omit()),
            "timeout": connection.timeout,
            "max_retries": 0,  # ours keep to the rate limit, and pause all threads together
        }
        self._client = openai.OpenAI(
            base_url=address.base_url,
            api_key=address.key or "none",
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not address.is_on_this_machine),
        )

    def reply(self, messages: list[Message], *, proven: bool) -> Reply:
        settings, hide = self._settings, self._address.without_secrets
        try:
            # The typed method spends more time on its models than a fast server does on the reply.
            answer = self._client.post(
                self._address.route, body=chat_fields(messages) | settings, cast_to=bytes, options=self._options
            )
        except openai.APITimeoutError:
            raise TryAgain(f"no reply within {self._connection.timeout:g} s (--timeout)") from None
        except openai.APIConnectionError as error:
            cause = hide(first_line(error.__cause__ or error))
            unreachable = f"Cannot reach {self._address.public}: {cause}. Check --base-url, and that the server runs."
            never_connected = "Connect" in type(error.__cause__).__name__
            raise TryAgain(cause, unreachable=unreachable if never_connected else None) from None
        except openai.APIStatusError as error:
            status, after = error.status_code, _retry_after(error.response.headers)
            found: Reply | ServerError = ServerError.read(error.body, hide)
        else:
            status, after, found = 200, None, read_completion(answer, hide)
        # Out here, so that no traceback carries the server's own words about the key.
        if isinstance(found, Reply):
            return found
        if status in (200, 400, 422) and self._correct(found, settings):
            raise Corrected
        return self._handle_error(found, status, after, proven)

    def _correct(self, error: ServerError, sent: Mapping[str, Any]) -> bool:
        """Reasoning models take other settings, and only their error says so. True if those `sent` are outdated."""
        renames = "max_tokens" in sent and "max_completion_tokens" in error.words
        insisted_on = self._connection.extra or {}
        rejected = [name for name in ("temperature", "top_p") if name in sent and error.rejects(name)]
        rejected = [name for name in rejected if name not in insisted_on]
        with self._correcting:
            settings = dict(self._settings)  # other threads are sending the old ones
            if renames and "max_tokens" in settings:
                settings["max_completion_tokens"] = settings.pop("max_tokens")
            for name in rejected:
                if settings.pop(name, None) is not None:
                    log.warning(
                        "%s",
                        f"{self.name} does not take {name} {sent[name]:g}, so it is asked without. "
                        "It then samples in its own way, and its replies may differ from run to run.",
                    )
            self._settings = settings
        return renames or bool(rejected)

    def _handle_error(self, error: ServerError, status: int, after: float | None, proven: bool) -> Reply:
        cause = f"HTTP {status}: {error.words[:300].rstrip('.')}"
        if error.is_filter:
            return Reply(None, "refused", cause)
        if error.is_out_of_tokens:
            return Reply.of("", truncated=True)
        if error.is_too_long and status in (200, 400, 413, 422):
            raise Unanswerable(cause)
        if status == 200:
            raise TryAgain(cause)
        blames_model = status == 400 and not proven and self._names_model(cause)
        if status == 401 or (status == 403 and not proven):
            repair = f"Check the key in the variable {self._connection.api_key_env}"
        elif status in (404, 405) or status < 400 or error.code == "model_not_found" or blames_model:
            repair = "Check the model's name, and --base-url, which usually ends in /v1"
        elif status == 402 or error.code == "insufficient_quota":
            repair = "Check the account's credit"
        elif status in (408, 409, 425, 429) or status >= 500:
            if after is None or after <= _LONGEST_PAUSE:
                raise TryAgain(cause, after)
            repair = f"It asks for a pause of {after / 60:,.0f} minutes: run the same command again after that"
        else:
            return Reply.failure(cause)
        raise EvenhandError(f"{self.name} answered {cause}. {repair}.")

    def _names_model(self, cause: str) -> bool:
        """Some servers answer a wrong name with a bare 400, as they do one prompt that is too long."""
        named = self._settings.get("model") in re.findall("['\"`]([^'\"` ]+)['\"`]", cause)
        return named and not re.search("token|length|context", cause)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. The header holds those or a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
    return seconds if seconds >= 0 else None
