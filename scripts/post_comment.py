"""Put a result on a pull request, as one comment that each run updates. The action runs this."""

import hashlib
import json
import os
import sys
from itertools import count
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from heeded.render.comments import NOTHING_TO_REVIEW

PAGE_SIZE = 100


def call(method: str, path: str, body: str | None = None) -> Any:
    data = None if body is None else json.dumps({"body": body}).encode()
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    request = Request(os.environ["GITHUB_API_URL"] + path, data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['TOKEN']}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def own_login() -> str | None:
    """Return the token's user. A workflow's or an app's token has none, and writes as a bot."""
    try:
        return str(call("GET", "/user")["login"])
    except HTTPError as error:
        if error.code != 403:
            raise
        return None


def earlier_comment(comments: str, marker: str) -> int | None:
    """Return the id of the comment to update. Anyone can copy the marker into one of their own."""
    login = own_login()
    for page in count(1):
        found = call("GET", f"{comments}?per_page={PAGE_SIZE}&page={page}")
        for comment in found:
            author = comment["user"] or {}
            is_ours = author.get("login") == login if login else author.get("type") == "Bot"
            if is_ours and (comment["body"] or "").startswith(marker):
                return int(comment["id"])
        if len(found) < PAGE_SIZE:
            break
    return None


def post(result: str) -> None:
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{int(os.environ['PULL_REQUEST'])}/comments"
    job = f"{os.environ['GITHUB_WORKFLOW']}\n{os.environ['GITHUB_JOB']}"
    marker = f"<!-- heeded {hashlib.sha256(job.encode()).hexdigest()[:8]} -->"
    if earlier := earlier_comment(comments, marker):
        call("PATCH", f"{issues}/comments/{earlier}", f"{marker}\n{result}")
    elif not result.rstrip().endswith(NOTHING_TO_REVIEW):
        call("POST", comments, f"{marker}\n{result}")


def main(path: Path) -> None:
    """A comment that cannot be posted does not decide the build."""
    no_result = "### heeded: The check did not finish.\n\nThe job's log says why.\n"
    try:
        post(path.read_text(encoding="utf-8") if path.exists() else no_result)
    except (OSError, ValueError) as error:
        cause = f"GitHub's API gave no answer ({type(error).__name__})"
        if isinstance(error, HTTPError):
            cause = f"GitHub answered {error.code}"
            if error.code in (403, 404):
                cause += ". The job needs `pull-requests: write`, which a fork's pull request never gets"
        print(f"::warning title=heeded::The comment was not posted: {cause}. The job's summary has the same text.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
