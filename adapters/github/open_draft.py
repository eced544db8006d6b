"""The default `merge_request.create` on GitHub: `python -m adapters.github.open_draft` opens a draft pull request."""

import argparse
import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("repo", "head", "base", "title", "body-file"):
        parser.add_argument(f"--{name}", required=True)
    given = parser.parse_args()
    fields = {"head": given.head, "base": given.base, "title": given.title, "draft": True}
    body = json.dumps(fields | {"body": Path(given.body_file).read_text("utf-8")}).encode()
    headers = {"Content-Type": "application/json", "X-GitHub-Api-Version": "2022-11-28"}
    request = Request(f"{os.environ['GITHUB_API_URL']}/repos/{given.repo}/pulls", body, headers)
    token = os.environ.get("GH_TOKEN") or os.environ["GH_ENTERPRISE_TOKEN"]
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urlopen(request, timeout=20) as answer:
            print(json.load(answer)["html_url"])
    except HTTPError as error:
        sys.exit(f"GitHub answered {error.code}: {error.read(1000).decode(errors='replace')}")
    except OSError as error:
        sys.exit(f"GitHub gave no answer: {error}")


if __name__ == "__main__":
    main()
