"""The shop's web server. Its argument is the port."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import statements

PAGES = {"/": (statements.page, "text/html")}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        if address.path not in PAGES:
            return self.send_error(404)
        make, kind = PAGES[address.path]
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        return self.wfile.write(make(parse_qs(address.query).get("customer", [""])[0]).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
