"""Web pages and a JSON API over the operator's service."""
